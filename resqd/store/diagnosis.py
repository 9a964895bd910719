"""Looks for what in a Redis would lose jobs or slow resqd down."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from resqd.errors import ConfigError, StoreError
from resqd.model.queue_names import QueueSelector, base_name
from resqd.store import plugin_locks, queues, tracking
from resqd.store.connection import WrongServer
from resqd.store.server import Server, text
from resqd.wire.plugin_locks import lock_names

_MOST_SCANS = 200  # Of 1,000 keys each, so that a check stays quick on a large server.
_MOST_JOBS = 20_000


def examine(server: Server, pools: Sequence[Sequence[str]]) -> tuple[str, list[str]]:
    """The server's version, and warnings. Raises StoreError if resqd cannot work with it."""
    try:
        server.run("probe")
    except WrongServer as error:
        raise ConfigError(str(error)) from None  # `resqd run` gives up on it with the same status.
    hello = server.call("HELLO", 2)
    version = text(hello[hello.index(b"version") + 1])
    if tuple(map(int, version.split(".")[:2])) < (6, 2):
        raise StoreError(f"{server.name} is version {version}; resqd needs 6.2 or later")
    warnings = [*_eviction(server), *_tracking(server)]
    with suppress(StoreError):  # A restricted user need not have SCAN.
        warnings += _plugin_locks(server, [QueueSelector(patterns, server.suffix) for patterns in pools])
    return version, warnings


def _eviction(server: Server) -> Iterator[str]:
    try:
        info = dict(line.split(":", 1) for line in text(server.call("INFO", "memory")).split() if ":" in line)
    except StoreError:
        return
    policy = info.get("maxmemory_policy", "")
    if policy.startswith("allkeys"):
        yield f"maxmemory-policy is {policy}, so a full Redis drops whole queues; set it to noeviction"


def _tracking(server: Server) -> Iterator[str]:
    tracker = tracking.Tracker(server)
    tracker.close()
    if tracker.refusal:
        yield f"no CLIENT TRACKING ({tracker.refusal}), so resqd will poll and pick jobs up within 50 ms"


def _plugin_locks(server: Server, selectors: list[QueueSelector]) -> Iterator[str]:
    """Locks on served queues that no queued job accounts for."""
    locks, cursor = set(), plugin_locks.START
    for _ in range(_MOST_SCANS):
        cursor, found = plugin_locks.scan(server, cursor)
        locks.update(found)
        if cursor == plugin_locks.START:
            break
    existing = queues.names(server) if locks else []
    served = {base_name(name, server.suffix) for selector in selectors for name in selector.select(existing)}
    for queue in sorted(served):
        stuck = {name for name in locks if f":{queue}:" in name or f":{queue}{server.suffix}:" in name}
        if stuck and (payloads := _payloads(server, queue)) is not None:
            for payload in payloads:
                stuck -= set(map(text, lock_names(payload, queue, server.suffix)))
            if stuck:
                yield (
                    f"{len(stuck)} uniqueness locks of other Resques match no job in the queue {queue}, "
                    "so resqd cannot release them and enqueues of those jobs vanish; "
                    f"one is {server.keys.namespace}{min(stuck)}"
                )


def _payloads(server: Server, queue: str) -> list[bytes] | None:
    """A queue's jobs, with or without a priority, or None if there are too many to read."""
    found = []
    for key in server.queue_keys(queue):
        command = "ZRANGE" if server.call("TYPE", key) == b"zset" else "LRANGE"
        if server.call(command, key, _MOST_JOBS, _MOST_JOBS):
            return None
        found += server.call(command, key, 0, -1)
    return found
