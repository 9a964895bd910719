"""Every list and sorted set that holds jobs, read and changed a part at a time."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from resqd.model.outcome import Outcome
from resqd.store.queues import Addressed
from resqd.store.server import Server, text

_STEP = 500  # The most keys in one call of a script.

Move = Addressed | Outcome | Literal["run now"]  # A stored entry joins a queue, or ends.
RUN_NOW: Move = "run now"  # For a member of the waiting set, which knows its own queue.


class Waiting(bytes):
    """A member of the waiting set, with what Lua has read from it."""

    due: float
    stored_name: str
    payload: bytes

    def __new__(cls, member: bytes, due: bytes, stored_name: bytes, header_length: int) -> "Waiting":
        self = super().__new__(cls, member)
        self.due, self.stored_name, self.payload = float(due), text(stored_name), member[header_length:]
        return self


class JobList(NamedTuple):
    key: str
    kind: str  # Redis's name for its type.
    size: int
    is_highest_first: bool = False
    second: str | None = None  # For a list of delayed entries, when they are due.


def failed(server: Server) -> JobList:
    return _measure(server, [server.keys.failed])[0]


def waiting(server: Server) -> JobList:
    return _measure(server, [server.keys.waiting])[0]


def parked(server: Server) -> JobList:
    return _measure(server, [server.keys.parked])[0]


def of_queues(server: Server, queues: Sequence[str]) -> list[tuple[JobList, JobList]]:
    """Each queue's plain jobs, and those with a priority."""
    found = _measure(server, [key for name in queues for key in server.queue_keys(name)])
    return [
        # A sorted set without the suffix may be jesque's schedule.
        (plain._replace(size=0) if plain.kind == "zset" else plain, ranked._replace(is_highest_first=True))
        for plain, ranked in zip(found[::2], found[1::2], strict=True)
    ]


def count_urgent(server: Server, ranked: JobList) -> int:
    """How many jobs with a priority run before the plain ones."""
    return int(server.run("count_urgent", key=ranked.key, kind=ranked.kind))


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
    firsts = [server.call("ZRANGE", one.key, 0, 0, "WITHSCORES") for one in sets]
    return min((float(first[1]) for first in firsts if first), default=None)  # A set may have emptied since.


def count_seconds(server: Server) -> int:
    return int(server.call("ZCARD", server.keys.delayed_seconds))


def read(server: Server, jobs: JobList, start: int, stop: int) -> list[bytes]:
    if jobs.key == server.keys.waiting:
        return [Waiting(*one) for one in server.run("read_waiting", first=start, last=stop - 1)]
    command = "LRANGE" if jobs.kind == "list" else "ZREVRANGE" if jobs.is_highest_first else "ZRANGE"
    return list(server.call(command, jobs.key, start, stop - 1))


def take(
    server: Server,
    jobs: JobList,
    start: int,
    stop: int,
    moves: Sequence[tuple[bytes, Move]],
    leaves_gaps: bool = False,
) -> list[bytes]:
    """Send on those of the entries that are still between `start` and `stop`, and return them."""
    taken = server.run(
        "take",
        key=jobs.key,
        kind=jobs.kind,
        second=jobs.second,
        first=start,
        last=stop - 1,
        leaves_gaps=leaves_gaps,
        moves=[as_table(*move) for move in moves],
    )
    return [moves[number][0] for number in taken]


def may_have_gaps(server: Server, jobs: JobList) -> bool:
    """Only the failed list may, since nobody takes jobs from it; see lua/lib/gaps.lua."""
    return jobs.key == server.keys.failed


def is_gap(entry: bytes) -> bool:
    return entry.startswith(b'{"failed_at":"1970/01/01 00:00:00 UTC","payload":{"class":"resqd.Gap"')


def close_gaps(server: Server, count: int, near: int) -> int:
    return int(server.run("close_gaps", count=count, near=near))


def as_table(entry: bytes, move: Move) -> dict[str, object]:
    """A move, as lua/lib/move.lua takes it."""
    if isinstance(move, str):
        return {"entry": entry}
    return {"entry": entry, "outcome" if isinstance(move, Outcome) else "job": move}


def _measure(server: Server, keys: Sequence[str]) -> list[JobList]:
    found = [
        one for at in range(0, len(keys), _STEP) for one in server.run("measure", keys=keys[at : at + _STEP])
    ]
    return [JobList(key, text(kind), size) for key, (kind, size) in zip(keys, found, strict=True)]
