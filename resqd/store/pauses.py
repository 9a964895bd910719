"""What holds jobs back: pauses, and the limits of queues."""

from resqd.model.units import Rate
from resqd.store.server import Server, text
from resqd.store.workers import now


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


def places_taken(server: Server, queue: str) -> int:
    """Of a queue's max_running."""
    return int(server.call("SCARD", server.keys.running + queue))


def is_at_rate(server: Server, queue: str, rate: Rate) -> bool:
    oldest = server.call("LINDEX", server.keys.starts + queue, rate.jobs - 1)
    return oldest is not None and float(oldest) + rate.seconds > now(server)
