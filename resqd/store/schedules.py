"""Each schedule's last tick, which all hosts share."""

from typing import NamedTuple

from resqd.store.queues import Enqueue
from resqd.store.server import Server, text


class Tick(NamedTuple):
    now: float
    last: str  # Kept as text, because the script compares it exactly.
    result: str  # "fired", "skipped" or "".
    last_run: float | None  # When a tick last enqueued the job.

    @property
    def since(self) -> float:
        """The time of the last tick, or when the schedule was first seen."""
        return float(self.last.split()[0])


def read(server: Server, schedule: str) -> Tick:
    return _tick(server, schedule=schedule)


def fire(server: Server, schedule: str, last: Tick, due: float, request: Enqueue) -> Tick:
    """Enqueue the job, if its time has come and no other host has been quicker."""
    return _tick(server, schedule=schedule, known=last.last, due=due, request=request)


def restart(server: Server, schedule: str, last: Tick) -> Tick:
    return _tick(server, schedule=schedule, known=last.last, restart=True)


def forget(server: Server, schedule: str) -> None:
    for key in (server.keys.schedules, server.keys.schedule_runs):
        server.call("HDEL", key, schedule)


def _tick(server: Server, **named: object) -> Tick:
    now, last, result, last_run = server.run("tick", **named)
    return Tick(float(now), text(last), text(result), last_run and float(last_run))
