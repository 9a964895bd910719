"""Gathers what the daemon says about itself, and words it for `systemctl status`."""

import os
import socket
import time
from collections import Counter, defaultdict, deque

from resqd.ipc.slots import State
from resqd.model.status import BUCKETS, OUTCOMES, DaemonStatus, PoolStatus, ReloadStatus
from resqd.model.units import format_duration
from resqd.supervisor.children.pool import Pool
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.generation import Generation
from resqd.supervisor.threads.log_writer import LogWriter
from resqd.supervisor.threads.outage import Outage
from resqd.supervisor.threads.scheduler import Scheduler
from resqd.version import VERSION

_RATE_WINDOW = 5.0


class Reporter:
    def __init__(
        self, daemon: str, table: ProcessTable, scheduler: Scheduler, outage: Outage, log_writer: LogWriter
    ) -> None:
        self._daemon, self._table, self._scheduler = daemon, table, scheduler
        self._outage, self._log_writer = outage, log_writer
        self._started_at = time.time()
        self._runs: defaultdict[str, deque[tuple[float, int]]] = defaultdict(deque)  # Recent counts, by pool.
        self._reloads = Counter(ok=0, failed=0)
        self._last_reload: ReloadStatus | None = None

    def record_reload(self, error: str | None) -> None:
        self._reloads["failed" if error else "ok"] += 1
        self._last_reload = ReloadStatus(time.time(), not error, error)

    def status(self, now: float, generation: Generation, state: str) -> DaemonStatus:
        queues = generation.config.queue.items()
        return DaemonStatus(
            id=self._daemon,
            host=socket.gethostname(),
            pid=os.getpid(),
            version=VERSION,
            state=state,
            silence=0.0,
            started_at=self._started_at,
            pools=[self._pool(pool, now) for pool in generation.pools],
            schedules=[timer.status() for timer in self._scheduler.schedules],
            max_running={name: queue.max_running for name, queue in queues if queue.max_running},
            rates={name: queue.rate for name, queue in queues if queue.rate},
            reloads=dict(self._reloads),
            last_reload=self._last_reload,
            config=str(generation.config.file),
            redis_error=self._outage.error,
            log_error=self._log_writer.trouble,
        )

    def line(self, now: float, status: DaemonStatus) -> str:
        if status.state == "starting":
            return "Loading job code"
        if status.state == "stopping" and (draining := self._draining(now)):
            return draining
        if status.redis_error:
            return f"Waiting for Redis: {status.redis_error}"
        pools = status.pools
        busy, places = sum(pool.busy for pool in pools), sum(pool.capacity for pool in pools)
        parts = [f"{busy} of {places} workers busy, {sum(pool.rate for pool in pools):,.1f} jobs/s"]
        if status.state != "running":
            parts[0] = f"{status.state.capitalize()}: {parts[0]}"
        parts += [f"workers cannot start: {pool.error}" for pool in pools if pool.error]
        if status.log_error:
            parts.append(f"dropping log lines: {status.log_error}")
        if status.last_reload and status.last_reload.error:
            parts.append(f"last reload failed: {status.last_reload.error.splitlines()[0]}")
        return "; ".join(parts)

    def _pool(self, pool: Pool, now: float) -> PoolStatus:
        *counts, seconds = self._table.totals(pool.name)
        jobs = dict(zip(OUTCOMES, map(int, counts), strict=False))
        return PoolStatus(
            name=pool.name,
            queues=list(pool.settings.queues),
            concurrency=pool.processes,
            threads=pool.settings.threads,
            processes=sum(worker.is_ready for worker in pool.workers),
            busy=self._table.busy(pool.name),
            rate=self._rate(pool.name, now, sum(jobs.values())),
            restarts=self._table.restarts[pool.name],
            error=str(pool.failure).splitlines()[0] if pool.failure else None,
            jobs=jobs,
            duration_counts=[int(count) for count in counts[-len(BUCKETS) :]],
            duration_sum=seconds,
        )

    def _rate(self, pool: str, now: float, runs: int) -> float:
        history = self._runs[pool]
        history.append((now, runs))
        while now - history[0][0] > _RATE_WINDOW:
            history.popleft()
        then, earlier = history[0]
        return round((runs - earlier) / max(now - then, 0.5), 1)

    def _draining(self, now: float) -> str | None:
        running = [
            (started, worker, lane)
            for worker in self._table.workers
            for lane, started, _ in worker.slot_file.working_lanes()
            if worker.slot_file.slot(lane).state == State.RUNNING
        ]
        if not running:
            return None
        started, worker, lane = min(running, key=lambda one: one[0])
        name = f"{job['job']} ({job['id']})" if (job := worker.job_in(lane)) else "a job"
        others = f" and {len(running) - 1} more" if len(running) > 1 else ""
        return f"Draining: waiting for {name}, running for {format_duration(max(0, now - started))}{others}"
