"""What the daemons say about themselves."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, TypeVar

from resqd.errors import Error
from resqd.ipc import control
from resqd.model.units import Rate, format_duration
from resqd.store import Server, workers

T = TypeVar("T")

_SILENT_AFTER = 7.0  # Three heartbeats.


@dataclass
class Pool:
    name: str
    queues: list[str]
    concurrency: int
    threads: int
    processes: int  # That are ready.
    busy: int
    rate: float  # Runs a second.
    restarts: int
    error: str | None  # Why its workers cannot start.
    jobs: dict[str, int]  # Runs by outcome.
    duration_counts: list[int]  # For each of resqd.slots.BUCKETS.
    duration_sum: float

    @property
    def capacity(self) -> int:
        return self.concurrency * self.threads


@dataclass
class Reload:
    at: float
    ok: bool
    error: str | None


@dataclass
class Schedule:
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
class Daemon:
    id: str
    host: str
    pid: int
    version: str
    state: str  # starting, running, reloading, paused, stopping or silent.
    silence: float  # Seconds since it said this.
    started_at: float
    pools: list[Pool]
    schedules: list[Schedule]
    max_running: dict[str, int]
    rates: dict[str, Rate]
    reloads: dict[str, int]
    last_reload: Reload | None
    redis_error: str | None
    log_error: str | None

    @classmethod
    def of(cls, report: Mapping[str, Any], silence: float = 0.0) -> Self:
        limits = report["limits"].items()
        return _build(
            cls,
            report,
            state="silent" if silence > _SILENT_AFTER else report["state"],
            silence=silence,
            pools=[_build(Pool, pool, name=name) for name, pool in report["pools"].items()],
            schedules=[_build(Schedule, schedule) for schedule in report["schedules"]],
            max_running={name: limit["max_running"] for name, limit in limits if limit["max_running"]},
            rates={name: Rate(*limit["rate"]) for name, limit in limits if limit["rate"]},
            last_reload=report["last_reload"] and _build(Reload, report["last_reload"]),
        )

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


def ask_local(file: Path | None, at: Path | None = None) -> Daemon | None:
    """The daemon on this host with that config file, or at that control socket. It needs no Redis."""
    with suppress(Error):
        return Daemon.of(control.ask(file, "status", timeout=2, at=at)["status"])
    return None


def read_all(server: Server, local: Daemon | None) -> list[Daemon]:
    """`local` is fresher than its heartbeat."""
    found = [Daemon.of(*report) for report in workers.reports(server)] + ([local] if local else [])
    return sorted({daemon.id: daemon for daemon in found}.values(), key=lambda daemon: daemon.id)


def _build(kind: type[T], report: Mapping[str, Any], **given: object) -> T:
    """A newer daemon may report more than this version knows."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: report.get(name) for name in names} | given)
