"""What a daemon says about itself, to systemd, the commands, the metrics and the dashboard."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from resqd.model.units import Rate, format_duration

OUTCOMES = ("done", "failed", "retrying", "snoozed")
# The upper bounds of the histogram of run times, in seconds.
BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 1800.0, math.inf)


@dataclass
class PoolStatus:
    name: str
    queues: list[str]
    concurrency: int
    threads: int
    processes: int  # Only those that are ready.
    busy: int
    rate: float  # Runs a second.
    restarts: int
    error: str | None  # Why its workers cannot start.
    jobs: dict[str, int]  # Runs by outcome.
    duration_counts: list[int]  # For each of BUCKETS.
    duration_sum: float

    @property
    def capacity(self) -> int:
        return self.concurrency * self.threads


@dataclass
class ReloadStatus:
    at: float
    ok: bool
    error: str | None


@dataclass
class ScheduleStatus:
    name: str
    description: str | None
    job: str
    queue: str
    cron: str | None
    timezone: str | None
    every: float | None
    last_run: float | None
    next_run: float | None

    @property
    def when(self) -> str:
        return (
            f"{self.cron} ({self.timezone or 'UTC'})"
            if self.cron
            else f"every {format_duration(self.every or 0)}"
        )


@dataclass
class DaemonStatus:
    id: str
    host: str
    pid: int
    version: str
    state: str  # starting, running, reloading, paused, stopping or silent.
    silence: float  # Seconds since it said this.
    started_at: float
    pools: list[PoolStatus]
    schedules: list[ScheduleStatus]
    max_running: dict[str, int]  # By the name or glob of a queue's section, as are the rates.
    rates: dict[str, Rate]
    reloads: dict[str, int]
    last_reload: ReloadStatus | None
    config: str
    redis_error: str | None
    log_error: str | None

    @property
    def name(self) -> str:
        return f"{self.host}:{self.pid}"

    def problems(self) -> Iterator[str]:
        if self.state == "silent":
            yield f"{self.name} has been silent for {format_duration(self.silence)}"
            return
        if self.redis_error:
            yield f"{self.name} is waiting for Redis: {self.redis_error}"
        for pool in self.pools:
            if pool.error:
                yield f"{self.name} cannot start workers in the pool {pool.name}: {pool.error}"
        if self.last_reload and not self.last_reload.ok:
            yield f"{self.name} failed to reload, and runs its old code: {self.last_reload.error}"
        if self.log_error:
            yield f"{self.name} is dropping log lines: {self.log_error}"
