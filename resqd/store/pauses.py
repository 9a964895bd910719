"""What holds jobs back: pauses, and the limits of queues."""

from dataclasses import dataclass

from resqd.model.units import Rate
from resqd.store.server import Server, text


@dataclass(frozen=True)
class Limit:
    """As lua/lib/limits.lua takes it."""

    max_running: int | None = None
    jobs: int | None = None
    seconds: float | None = None

    @classmethod
    def of(cls, max_running: int | None, rate: Rate | None) -> "Limit | None":
        return cls(max_running, *rate or ()) if max_running or rate else None


def is_paused(server: Server) -> bool:
    return bool(server.call("MGET", server.keys.pause_all) == [b"true"])


def paused_queues(server: Server) -> set[str]:
    return set(map(text, server.call("SMEMBERS", server.keys.paused)))


def pause(server: Server, queue: str | None) -> bool:
    """One queue, or all. Returns whether that changed anything."""
    if queue is None:
        return bool(server.write_anyway("GETSET", server.keys.pause_all, "true") != b"true")
    return bool(server.write_anyway("SADD", server.keys.paused, queue))


def resume(server: Server, queue: str | None) -> bool:
    if queue is None:
        return bool(server.call("DEL", server.keys.pause_all))
    return bool(server.call("SREM", server.keys.paused, queue))


def is_within(server: Server, queue: str, limit: Limit) -> bool:
    return bool(server.run("is_within", queue=queue, limit=limit))
