"""A worker's lease: the jobs that it has claimed and not yet accounted for; see lua/lib/lease.lua."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from resqd.model.outcome import Outcome
from resqd.store.scripts import pack
from resqd.store.server import Server, text

Lane = str  # Its number as text, which is how Redis names a field.


@dataclass
class Report:
    """How a lane's batch ended: `done` successes, what became of the next job, and the rest unstarted."""

    lane: Lane
    done: int = 0
    outcome: Outcome | None = None
    interrupted: Sequence[bytes] = ()  # Payloads that replace the next jobs, which were cut short.
    needs_verdict: bool = False  # The first of those crashed, or was killed.


@dataclass(frozen=True)
class Sources:
    """Where a claim looks, packed once for many claims."""

    queues: bytes
    limits: bytes | None
    known: int | None  # The size of the set of queues from which globs were expanded.

    @classmethod
    def of(
        cls, queues: Sequence[str], limits: Mapping[str, object] | None = None, known: int | None = None
    ) -> "Sources":
        return cls(pack(queues), pack(limits) if limits else None, known)


@dataclass
class Exchange:
    """What a worker hands in and asks for with one claim; see lua/claim.lua."""

    done: Sequence[Lane] = ()
    reports: Sequence[Report] = ()
    lanes: Sequence[Lane] = ()
    batch_size: int = 1
    look_for_more: bool = False
    done_size: int = 1


@dataclass
class Claimed:
    jobs: list[tuple[str, list[bytes]]] = field(default_factory=list)  # Payloads, by queue.
    notes: list[tuple[str, str]] = field(default_factory=list)


class Batch(NamedTuple):
    lane: Lane
    number: int
    queue: str
    settled: int
    payloads: list[bytes]


class Lease(NamedTuple):
    number: int  # Of its last claim.
    batches: list[Batch]
    is_whole: bool  # Else it is too large to read at once. Close this part, and read again.


@dataclass(frozen=True)
class Position:
    """One job in a lease."""

    lane: Lane
    number: int
    position: int


@dataclass(frozen=True)
class Shown:
    lane: Lane
    number: int
    id: str  # The lane's, as a Resque worker.
    record: bytes
    summary: str


def prepare(server: Server) -> None:
    """Do before a fork what each worker would otherwise do for its first claim."""
    "host".encode("idna")  # Loads the codec that resolving a name needs.
    for script in ("register", "claim", "close"):
        server.script(script)


def register(
    server: Server, worker: str, daemon: str, dead_after: float, number: int, held: Mapping[Lane, int]
) -> int:
    """Create the lease, or mend it. Returns how many of the `held` batches it has."""
    return int(
        server.run("register", worker=worker, daemon=daemon, dead_after=dead_after, number=number, held=held)
    )


def claim(
    server: Server,
    worker: str,
    number: int,
    exchange: Exchange,
    sources: Sources,
    has_places: bool = True,
    plugin_locks: Sequence[bytes] = (),
) -> Claimed | None:
    """None means that the worker must register again, and that nothing was changed."""
    reply = server.run(
        "claim",
        worker=worker,
        number=number,
        sources=sources,
        has_places=has_places,
        plugin_locks=plugin_locks,
        **vars(exchange),
    )
    if reply is None:
        return None
    jobs, notes = reply
    return Claimed(
        [(text(jobs[i]), jobs[i + 1]) for i in range(0, len(jobs), 2)],
        [(text(notes[i]), text(notes[i + 1])) for i in range(0, len(notes), 2)],
    )


def trim(server: Server, worker: str, at: Position, kept: int) -> None:
    """Settle the jobs before that position, and take back all but the first `kept`."""
    server.run("trim", worker=worker, lane=at.lane, number=at.number, done=at.position, kept=kept)


def read_running(
    server: Server, worker: str, positions: Sequence[Position]
) -> list[tuple[str, bytes] | None]:
    """The queue and abridged payload at each of the first so many positions, unless its lane has moved on."""
    reply = server.run("read_running", worker=worker, cursors=positions)
    return [(text(found[0]), found[1]) if found else None for found in reply]


def show(server: Server, worker: str, jobs: Sequence[Shown]) -> None:
    server.run("show", worker=worker, jobs=jobs)


def take_turn_alone(server: Server, worker: str, is_wanted: bool) -> bool:
    return bool(server.run("take_turn_alone", worker=worker, is_wanted=is_wanted))


def read(server: Server, worker: str) -> Lease | None:
    if not (reply := server.run("read_lease", worker=worker)):
        return None
    batches = [Batch(text(lane), number, text(queue), *rest) for lane, number, queue, *rest in reply[1]]
    return Lease(reply[0], batches, bool(reply[2]))


def close(
    server: Server,
    worker: str,
    number: int,
    reports: Sequence[Report],
    silence: float | None = None,
    is_partial: bool = False,
) -> bool:
    """End the lease, if its last claim is still `number` and its daemon has kept `silence`."""
    return bool(
        server.run(
            "close", worker=worker, number=number, reports=reports, silence=silence, is_partial=is_partial
        )
    )
