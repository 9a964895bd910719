"""Jobs that wait for their time: retries, resque-scheduler's delayed jobs, and schedules."""

from collections.abc import Iterable
from typing import NamedTuple

from resqd.errors import InvalidPayload
from resqd.store.queues import Destination
from resqd.store.server import Argument, Server, text
from resqd.wire.payload import compact, document
from resqd.wire.priority import members, split_class

_STEP = 200  # Few enough that Redis is never blocked for long.

FAILED_LIST = Destination("", "")


class Delayed(NamedTuple):
    second: bytes
    entry: bytes


class Tick(NamedTuple):
    now: float
    last: str  # Kept as text, because the script compares it exactly.
    result: str  # "fired", "skipped" or "".

    @property
    def since(self) -> float:
        """The time of the last tick, or when the schedule was first seen."""
        return float(self.last.split()[0])

    @property
    def has_ticked(self) -> bool:
        return len(self.last.split()) > 1


def promote(server: Server) -> float | None:
    """Move some retries that are due. Returns the seconds until the next is, if any waits."""
    wait = server.run("promote", _STEP)
    return None if wait is None else float(wait)


def peek_delayed(server: Server) -> tuple[float | None, list[Delayed]]:
    """The seconds until there is more to do, if ever, and some entries that are due."""
    if not (reply := server.run("peek_delayed", _STEP)):
        return None, []
    wait, due = reply
    return float(wait), [Delayed(*due[i : i + 2]) for i in range(0, len(due), 2)]


def route(entry: bytes, suffix: str) -> tuple[Destination, bytes]:
    """An entry's queue and its payload there. Raises InvalidPayload."""
    found = document(entry)
    if not isinstance(queue := found.get("queue"), str) or not queue:
        raise InvalidPayload('the delayed entry has no "queue"')
    try:
        # Ruby puts the queue last, and drops it when moving. Others keep it, in whatever place.
        tail = b',"queue":%s}' % compact(queue)
    except ValueError:
        raise InvalidPayload("the delayed entry's queue is not valid text") from None
    payload = entry[: -len(tail)] + b"}" if entry.endswith(tail) else entry.strip()
    priority = split_class(found["class"])[1]
    return Destination.of(queue, priority, suffix), payload if priority is None else members([payload])[0]


def move_delayed(server: Server, moves: Iterable[tuple[Delayed, Destination, bytes]]) -> None:
    arguments: list[Argument] = []
    for delayed, destination, payload in moves:
        arguments += *delayed, *destination, payload
    server.run("move_delayed", *arguments)


def read_tick(server: Server, schedule: str) -> Tick:
    return _tick(server, schedule, "")


def fire_tick(
    server: Server,
    schedule: str,
    last: str,
    due: float,
    to: Destination,
    payload: bytes,
    lock_for: float | None,
) -> Tick:
    return _tick(server, schedule, last, due, *to, payload, lock_for or "")


def forget_schedule(server: Server, schedule: str) -> None:
    server.call("HDEL", server.keys.schedules, schedule)


def _tick(server: Server, *arguments: Argument) -> Tick:
    now, last, result = server.run("tick", *arguments)
    return Tick(float(now), text(last), text(result))
