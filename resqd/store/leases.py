"""A worker's lease: the jobs that it has claimed and not yet accounted for."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from resqd.config import settings
from resqd.store.server import Argument, Server, text

FAIL, RETRY, SNOOZE, MARK = "fail", "retry", "snooze", "mark"


class Ending(NamedTuple):
    """How a batch ended: `done` successes, an action on what came next, and the rest unstarted."""

    done: int = 0
    action: str = ""
    delay: float = 0.0
    data: Sequence[bytes] = ()

    def arguments(self) -> tuple[Argument, ...]:
        return self.done, self.action, self.delay, *self.data


class Sources(NamedTuple):
    """Where a claim looks, encoded once for many claims."""

    queues: bytes
    limits: bytes
    known: int | str  # The size of the set of queues from which globs were expanded.

    @classmethod
    def of(cls, queues: Sequence[str], limits: bytes = b"{}", known: int | None = None) -> "Sources":
        return cls(_json(queues), limits, "" if known is None else known)


class Batch(NamedTuple):
    jobs: list[bytes]
    queue: str
    notes: list[tuple[str, str]]  # See claim.lua.


class Lease(NamedTuple):
    batch: int
    queue: str
    settled: int
    jobs: list[bytes]


def encode_limits(queues: Mapping[str, settings.Queue]) -> bytes:
    limits = {
        name: ({"max_running": queue.max_running} if queue.max_running else {})
        | (queue.rate._asdict() if queue.rate else {})
        for name, queue in queues.items()
    }
    return _json({name: limit for name, limit in limits.items() if limit})


def prepare(server: Server) -> None:
    """Do before a fork what each worker would otherwise do for its first claim."""
    "host".encode("idna")  # Loads the codec that resolving a name needs.
    for script in ("register", "claim", "close"):
        server.script(script)


def register(server: Server, worker: str, daemon: str, batch: int, dead_after: float) -> None:
    server.run("register", worker, daemon, batch, dead_after)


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
    locks = _json([text(name) for name in plugin_locks]) if plugin_locks else b""
    more = b"1" if look_for_more else b""
    reply = server.run("claim", worker, number, want, *sources, more, locks, *ending.arguments())
    if reply is None:
        return None
    jobs, queue, notes = reply
    return Batch(jobs, text(queue), [(text(notes[i]), text(notes[i + 1])) for i in range(0, len(notes), 2)])


def trim(server: Server, worker: str, batch: int, done: int, kept: int) -> tuple[str, bytes] | None:
    """Take back what a worker will not start. Returns the queue and payload of the job that it is on."""
    reply = server.run("trim", worker, batch, done, kept)
    return (text(reply[0]), reply[1]) if reply else None


def publish(server: Server, worker: str, batch: int, record: bytes, summary: Mapping[str, object]) -> None:
    server.run("publish", worker, batch, record, json.dumps(summary))


def read(server: Server, worker: str) -> Lease | None:
    reply = server.run("read_lease", worker)
    return Lease(reply[0], text(reply[1]), reply[2], reply[3]) if reply else None


def close(server: Server, worker: str, batch: int, ending: Ending, silence: float | None = None) -> bool:
    """End the batch and the lease, if it is still at `batch` and its daemon has kept `silence`."""
    return bool(
        server.run("close", worker, batch, "" if silence is None else silence, *ending.arguments()) == 1
    )


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogateescape")
