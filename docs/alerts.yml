# Example Prometheus rules for resqd; fit the thresholds to your traffic. They assume the scrape job "resqd".
# Every host reports the same queues, so those rules take the max over hosts.
groups:
  - name: resqd
    rules:
      - alert: ResqdDown
        expr: up{job="resqd"} == 0 or resqd_up == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "resqd on {{ $labels.instance }} is not answering. Run: systemctl status resqd"

      - alert: ResqdRedisUnavailable
        expr: resqd_redis_up == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "resqd on {{ $labels.instance }} cannot use Redis. Run: resqd status"

      - alert: ResqdPoolHasNoWorkers
        expr: resqd_worker_processes == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "The pool {{ $labels.pool }} on {{ $labels.instance }} has no workers. Run: resqd status"

      - alert: ResqdBacklogGrowing
        expr: >-
          max by (queue) (resqd_queue_size - resqd_queue_paused_jobs) > 1000
          and max by (queue) (deriv(resqd_queue_size[10m])) > 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "The queue {{ $labels.queue }} has {{ $value }} jobs, and is growing. Run: resqd queues"

      - alert: ResqdJobsFailing
        expr: >-
          sum by (pool) (rate(resqd_jobs_total{outcome="failed"}[5m]))
          / sum by (pool) (rate(resqd_jobs_total[5m])) > 0.05
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Over 5% of runs fail in the pool {{ $labels.pool }}. Run: resqd failed summary --since 15m"

      - alert: ResqdQueueUnserved
        expr: max by (queue) (resqd_queue_unserved_jobs) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "No worker serves the queue {{ $labels.queue }}. Run: resqd queues"

      - alert: ResqdQueueLeftPaused
        expr: max by (queue) (resqd_queue_paused_jobs) > 0
        for: 2h
        labels: { severity: ticket }
        annotations:
          summary: "The queue {{ $labels.queue }} has been paused for two hours. Run: resqd queues"

      # max_jobs and max_memory replace workers too, so leave out the pools that set them.
      - alert: ResqdWorkersDying
        expr: increase(resqd_worker_restarts_total[15m]) > 5
        labels: { severity: ticket }
        annotations:
          summary: "Workers keep dying in the pool {{ $labels.pool }}. Run: resqd failed summary --error DirtyExit"

      - alert: ResqdReloadFailed
        expr: resqd_last_reload_successful == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "resqd on {{ $labels.instance }} still runs its old code. Run: resqd status"
