"""What the daemon says about itself: a report for the admin API, and a line for `systemctl status`."""

import os
import socket
import time
from collections import Counter, deque
from typing import Any

from resqd.ipc.slots import BUCKETS, OUTCOMES, State
from resqd.model.units import format_duration
from resqd.supervisor.children.pool import Pool
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.generation import Generation
from resqd.version import VERSION

Report = dict[str, Any]

_RATE_WINDOW = 5.0


class Status:
    def __init__(self, crew: ProcessTable) -> None:
        self._crew = crew
        self._started_at = time.time()
        self._history: deque[tuple[float, dict[str, float]]] = deque()
        self._reloads = Counter(ok=0, failed=0)
        self._last_reload: Report | None = None

    def record_reload(self, error: str | None) -> None:
        self._reloads["failed" if error else "ok"] += 1
        self._last_reload = {"at": time.time(), "ok": not error, "error": error}

    def report(self, now: float, generation: Generation, **more: object) -> Report:
        pools = {pool.name: self._pool(pool) for pool in generation.pools}
        runs = {name: sum(pool["jobs"].values()) for name, pool in pools.items()}
        self._history.append((now, runs))
        while now - self._history[0][0] > _RATE_WINDOW:
            self._history.popleft()
        then, earlier = self._history[0]
        for name, pool in pools.items():
            pool["rate"] = round((runs[name] - earlier.get(name, runs[name])) / max(now - then, 0.5), 1)
        limited = {
            name: queue for name, queue in generation.config.queue.items() if queue.max_running or queue.rate
        }
        return {
            "id": self._crew.daemon,
            "version": VERSION,
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "config": str(generation.config.file),
            "started_at": self._started_at,
            "pools": pools,
            "limits": {
                name: {"max_running": queue.max_running, "rate": queue.rate}
                for name, queue in limited.items()
            },
            "reloads": dict(self._reloads),
            "last_reload": self._last_reload,
            **more,
        }

    def line(self, now: float, report: Report) -> str:
        pools = report["pools"].values()
        if report["state"] == "starting":
            return "Loading job code"
        if report["state"] == "stopping" and (draining := self._draining(now)):
            return draining
        if report["redis_error"]:
            return f"Waiting for Redis: {report['redis_error']}"
        busy, places = (
            sum(pool["busy"] for pool in pools),
            sum(pool["concurrency"] * pool["threads"] for pool in pools),
        )
        parts = [f"{busy} of {places} workers busy, {sum(pool['rate'] for pool in pools):,.1f} jobs/s"]
        if report["state"] != "running":
            parts[0] = f"{report['state'].capitalize()}: {parts[0]}"
        parts += [f"workers cannot start: {pool['error']}" for pool in pools if pool["error"]]
        if report["log_error"]:
            parts.append(f"dropping log lines: {report['log_error']}")
        if self._last_reload and not self._last_reload["ok"]:
            parts.append(f"last reload failed: {self._last_reload['error'].splitlines()[0]}")
        return "; ".join(parts)

    def _pool(self, pool: Pool) -> Report:
        *counts, seconds = self._crew.totals(pool.name)
        return {
            "queues": pool.settings.queues,
            "concurrency": pool.processes,
            "threads": pool.settings.threads,
            "processes": sum(worker.is_ready for worker in pool.workers),
            "busy": self._crew.busy[pool.name],
            "restarts": self._crew.restarts[pool.name],
            "error": str(pool.failure).splitlines()[0] if pool.failure else None,
            "jobs": dict(zip(OUTCOMES, map(int, counts), strict=False)),
            "duration_counts": [int(count) for count in counts[-len(BUCKETS) :]],
            "duration_sum": seconds,
        }

    def _draining(self, now: float) -> str | None:
        lanes = [
            lane for worker in self._crew.workers for lane in worker.lanes if lane.slot.state == State.RUNNING
        ]
        if not lanes:
            return None
        oldest = min(lanes, key=lambda lane: lane.slot.started)
        name = f"{job['job']} ({job['id']})" if (job := oldest.job) else "a job"
        others = f" and {len(lanes) - 1} more" if len(lanes) > 1 else ""
        elapsed = format_duration(max(0, now - oldest.slot.started))
        return f"Draining: waiting for {name}, running for {elapsed}{others}"
