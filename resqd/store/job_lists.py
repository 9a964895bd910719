"""Every list and sorted set that holds jobs, read and changed a part at a time."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from resqd.model.outcome import Outcome
from resqd.store.queues import Addressed
from resqd.store.server import Server, text

_STEP = 500  # Keys to a script call.

Move = Addressed | Outcome  # A stored entry joins a queue, or ends.


class JobList(NamedTuple):
    key: str
    kind: str  # Redis's name for its type.
    size: int
    is_highest_first: bool = False
    second: str | None = None  # Of a list of delayed entries.


def failed(server: Server) -> JobList:
    return _measure(server, [server.keys.failed])[0]


def waiting(server: Server) -> JobList:
    return _measure(server, [server.keys.waiting])[0]


def parked(server: Server) -> JobList:
    return _measure(server, [server.keys.parked])[0]


def of_queues(server: Server, queues: Sequence[str]) -> list[tuple[JobList, JobList]]:
    """Each queue's plain jobs, and those with a priority."""
    found = _measure(
        server, [server.keys.queue + name + end for name in queues for end in ("", server.suffix)]
    )
    return [
        # A sorted set without the suffix may be jesque's schedule.
        (plain._replace(size=0) if plain.kind == "zset" else plain, ranked._replace(is_highest_first=True))
        for plain, ranked in zip(found[::2], found[1::2], strict=True)
    ]


def count_urgent(server: Server, ranked: JobList) -> int:
    """How many jobs with a priority run before the plain ones."""
    return int(server.call("ZCOUNT", ranked.key, 0, "+inf")) if ranked.kind == "zset" else ranked.size


def delayed(server: Server, start: int | None = None) -> Iterator[tuple[float, JobList]]:
    """resque-scheduler's lists and their times, soonest first."""
    after = "-inf" if start is None else str(start)
    while reply := server.call(
        "ZRANGEBYSCORE", server.keys.delayed_seconds, after, "+inf", "WITHSCORES", "LIMIT", 0, _STEP
    ):
        seconds = list(map(text, reply[::2]))
        found = _measure(server, [server.keys.delayed + second for second in seconds])
        for second, due, jobs in zip(seconds, reply[1::2], found, strict=True):
            if jobs.kind == "list":
                yield float(due), jobs._replace(second=second)
        after = f"({text(reply[-1])}"


def first_due(server: Server) -> float | None:
    """The earliest time for which a delayed job or a retry waits."""
    sets = [one for one in _measure(server, [server.keys.waiting, server.keys.delayed_seconds]) if one.size]
    return min((float(server.call("ZRANGE", one.key, 0, 0, "WITHSCORES")[1]) for one in sets), default=None)


def count_seconds(server: Server) -> int:
    return int(server.call("ZCARD", server.keys.delayed_seconds))


def read(server: Server, jobs: JobList, start: int, stop: int) -> list[bytes]:
    command = "LRANGE" if jobs.kind == "list" else "ZREVRANGE" if jobs.is_highest_first else "ZRANGE"
    return list(server.call(command, jobs.key, start, stop - 1))


def due_time(server: Server, member: bytes) -> float | None:
    """Of a member of the waiting set, unless it has left."""
    score = server.call("ZSCORE", server.keys.waiting, member)
    return None if score is None else float(score)


def waiting_job(member: bytes) -> Addressed:
    """A member of the waiting set as its queue and payload; see lua/lib/waiting.lua."""
    header, _, payload = member.partition(b"\n")
    _token, stored_name, score = json.loads(text(header))
    return Addressed(stored_name, score or None, payload)


def take(
    server: Server, jobs: JobList, start: int, stop: int, moves: Sequence[tuple[bytes, Move]]
) -> list[bytes]:
    """Send on those of the entries that are still between `start` and `stop`, and return them."""
    taken = server.run(
        "take",
        key=jobs.key,
        kind=jobs.kind,
        second=jobs.second,
        first=start,
        last=stop - 1,
        moves=[as_table(*move) for move in moves],
    )
    return [moves[number][0] for number in taken]


def as_table(entry: bytes, fate: Move) -> dict[str, object]:
    """A move, as lua/lib/move.lua takes it."""
    return {"entry": entry, "outcome" if isinstance(fate, Outcome) else "job": fate}


def _measure(server: Server, keys: Sequence[str]) -> list[JobList]:
    found = [
        one for at in range(0, len(keys), _STEP) for one in server.run("measure", keys=keys[at : at + _STEP])
    ]
    return [JobList(key, text(kind), size) for key, (kind, size) in zip(keys, found, strict=True)]
