"""Every list and sorted set that holds jobs, read and changed a part at a time."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from resqd.store.queues import Destination
from resqd.store.server import Argument, Server, text
from resqd.store.timers import FAILED_LIST

_STEP = 500  # Keys to a script call.

Fate = tuple[Destination, bytes]  # Where an entry goes, and as what.
DROP: Fate = FAILED_LIST, b""


class Shelf(NamedTuple):
    key: str
    kind: str  # Redis's name for its type.
    size: int
    is_highest_first: bool = False
    second: str = ""  # Of a list of delayed entries.


def failed(server: Server) -> Shelf:
    return _measure(server, [server.keys.failed])[0]


def waiting(server: Server) -> Shelf:
    return _measure(server, [server.keys.waiting])[0]


def parked(server: Server) -> Shelf:
    return _measure(server, [server.keys.parked])[0]


def of_queues(server: Server, queues: Sequence[str]) -> list[tuple[Shelf, Shelf]]:
    """Each queue's plain jobs, and those with a priority."""
    found = _measure(
        server, [server.keys.queue + name + end for name in queues for end in ("", server.suffix)]
    )
    return [
        # A sorted set without the suffix may be jesque's schedule.
        (plain._replace(size=0) if plain.kind == "zset" else plain, ranked._replace(is_highest_first=True))
        for plain, ranked in zip(found[::2], found[1::2], strict=True)
    ]


def count_urgent(server: Server, ranked: Shelf) -> int:
    """How many jobs with a priority run before the plain ones."""
    return int(server.call("ZCOUNT", ranked.key, 0, "+inf")) if ranked.kind == "zset" else ranked.size


def delayed(server: Server, start: int | None = None) -> Iterator[tuple[float, Shelf]]:
    """resque-scheduler's lists and their times, soonest first."""
    after = "-inf" if start is None else str(start)
    while reply := server.call(
        "ZRANGEBYSCORE", server.keys.delayed_seconds, after, "+inf", "WITHSCORES", "LIMIT", 0, _STEP
    ):
        seconds = list(map(text, reply[::2]))
        found = _measure(server, [server.keys.delayed + second for second in seconds])
        for second, due, shelf in zip(seconds, reply[1::2], found, strict=True):
            if shelf.kind == "list":
                yield float(due), shelf._replace(second=second)
        after = f"({text(reply[-1])}"


def count_seconds(server: Server) -> int:
    return int(server.call("ZCARD", server.keys.delayed_seconds))


def read(server: Server, shelf: Shelf, start: int, stop: int) -> list[bytes]:
    command = "LRANGE" if shelf.kind == "list" else "ZREVRANGE" if shelf.is_highest_first else "ZRANGE"
    return list(server.call(command, shelf.key, start, stop - 1))


def due_time(server: Server, member: bytes) -> float | None:
    """Of a member of the waiting set, unless it has left."""
    score = server.call("ZSCORE", server.keys.waiting, member)
    return None if score is None else float(score)


def open_envelope(member: bytes) -> Fate:
    """A member of the waiting set as its queue and payload; see lib/envelope.lua."""
    header, _, payload = member.partition(b"\n")
    return Destination(*json.loads(text(header))[1:]), payload


def take(
    server: Server, shelf: Shelf, start: int, stop: int, moves: Sequence[tuple[bytes, Fate]]
) -> list[bytes]:
    """Send on those of the entries that are still between `start` and `stop`, and return them."""
    arguments: list[Argument] = []
    for entry, (destination, payload) in moves:
        arguments += entry, *destination, payload
    taken = server.run("take", shelf.key, shelf.kind, shelf.second, start, stop - 1, *arguments)
    return [moves[number][0] for number in taken]


def _measure(server: Server, keys: Sequence[str]) -> list[Shelf]:
    found = [
        one for at in range(0, len(keys), _STEP) for one in server.run("measure", *keys[at : at + _STEP])
    ]
    return [Shelf(key, text(kind), size) for key, (kind, size) in zip(keys, found, strict=True)]
