"""Who is working on this Redis, and what they have done."""

from typing import NamedTuple

from resqd.model.ids import is_own_worker
from resqd.store.server import Server, text

_STEP = 500  # Workers to a script call.
PRUNED_AFTER = 300  # Ruby unregisters a worker whose heartbeat is older than this.


class Registration(NamedTuple):
    """What is stored about a worker of any Resque; see read_workers.lua. Absent values are empty."""

    record: bytes
    heartbeat: bytes
    daemon: bytes
    summary: bytes


def read_all(server: Server) -> dict[str, Registration]:
    ids = sorted(map(text, server.call("SMEMBERS", server.keys.workers)))
    found = [
        one
        for at in range(0, len(ids), _STEP)
        for one in server.run("read_workers", workers=ids[at : at + _STEP])
    ]
    return {worker: Registration(*one) for worker, one in zip(ids, found, strict=True)}


def other_workers(server: Server) -> dict[str, str]:
    """The id and last heartbeat, if any, of each worker of another Resque."""
    ids = [one for one in map(text, server.call("SMEMBERS", server.keys.workers)) if not is_own_worker(one)]
    beats = server.call("HMGET", server.keys.heartbeats, *ids) if ids else []
    return {worker: text(beat or b"") for worker, beat in zip(ids, beats, strict=True)}


def other_records(server: Server) -> list[bytes]:
    """What the workers of other Resques have stored about the jobs that they are running."""
    keys = [server.keys.worker + worker for worker in other_workers(server)]
    return list(filter(None, server.call("MGET", *keys))) if keys else []


def counts(server: Server) -> tuple[int, int]:
    """Resque's counts of runs, and of failures."""
    runs, failures = server.call("MGET", server.keys.processed_count, server.keys.failed_count)
    return _number(runs), _number(failures)


def _number(reply: bytes | None) -> int:
    return int(reply) if reply and reply.isdigit() else 0
