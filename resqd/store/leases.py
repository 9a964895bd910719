"""A worker's lease: the jobs that it has claimed and not yet accounted for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from resqd.config import settings
from resqd.model.outcome import Outcome
from resqd.store.scripts import pack
from resqd.store.server import Server, text

FAIL, RETRY, SNOOZE, MARK = "fail", "retry", "snooze", "mark"


class Ending(NamedTuple):
    """How a batch ended: `done` successes, an action on what came next, and the rest unstarted."""

    done: int = 0
    action: str = ""
    delay: float = 0.0
    data: Sequence[bytes] = ()

    def report(self) -> dict[str, object]:
        if self.action in ("", MARK):
            return {"done": self.done, "interrupted": self.data}
        return {"done": self.done, "outcome": Outcome(self.action, self.data[0], self.delay)}  # type: ignore[arg-type]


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


class Batch(NamedTuple):
    jobs: list[bytes]
    queue: str
    notes: list[tuple[str, str]]  # See claim.lua.


class Lease(NamedTuple):
    batch: int
    queue: str
    settled: int
    jobs: list[bytes]


def limit_of(queue: settings.Queue) -> dict[str, object]:
    """As lua/lib/limits.lua takes it. Empty if the queue has no limit."""
    rate = queue.rate._asdict() if queue.rate else {}
    return rate | ({"max_running": queue.max_running} if queue.max_running else {})


def prepare(server: Server) -> None:
    """Do before a fork what each worker would otherwise do for its first claim."""
    "host".encode("idna")  # Loads the codec that resolving a name needs.
    for script in ("register", "claim", "close"):
        server.script(script)


def register(server: Server, worker: str, daemon: str, batch: int, dead_after: float) -> None:
    server.run("register", worker=worker, daemon=daemon, batch=batch, dead_after=dead_after)


def claim(
    server: Server,
    worker: str,
    number: int,
    want: int,
    sources: Sources,
    ending: Ending,
    look_for_more: bool = False,
    plugin_locks: Sequence[bytes] = (),
) -> Batch | None:
    """End the last batch and claim the next. None means that the lease is gone."""
    reply = server.run(
        "claim",
        worker=worker,
        number=number,
        report=ending.report(),
        want=want,
        sources=sources,
        look_for_more=look_for_more,
        plugin_locks=plugin_locks,
    )
    if reply is None:
        return None
    jobs, queue, notes = reply
    return Batch(jobs, text(queue), [(text(notes[i]), text(notes[i + 1])) for i in range(0, len(notes), 2)])


def trim(server: Server, worker: str, batch: int, done: int, kept: int) -> tuple[str, bytes] | None:
    """Take back what a worker will not start. Returns the queue and payload of the job that it is on."""
    reply = server.run("trim", worker=worker, batch=batch, done=done, kept=kept)
    return (text(reply[0]), reply[1]) if reply else None


def publish(server: Server, worker: str, batch: int, record: bytes, summary: Mapping[str, object]) -> None:
    server.run("publish", worker=worker, batch=batch, record=record, summary=json.dumps(summary))


def read(server: Server, worker: str) -> Lease | None:
    reply = server.run("read_lease", worker=worker)
    return Lease(reply[0], text(reply[1]), reply[2], reply[3]) if reply else None


def close(server: Server, worker: str, batch: int, ending: Ending, silence: float | None = None) -> bool:
    """End the batch and the lease, if it is still at `batch` and its daemon has kept `silence`."""
    return bool(server.run("close", worker=worker, batch=batch, report=ending.report(), silence=silence))


def batch_numbers(server: Server, daemon: str) -> dict[str, int]:
    """The number of the last claim in each of a daemon's leases, by worker."""
    reply = server.run("read_batch_numbers", daemon=daemon)
    return {text(worker): int(batch) for worker, batch in zip(reply[::2], reply[1::2], strict=True)}
