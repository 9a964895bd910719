"""The locks of other Resques: those of their uniqueness plugins, and those of their schedulers."""

from collections.abc import Iterable, Sequence

from resqd.store.server import Server, text

_PREFIXES = ("solo:queue:", "loners:queue:", "lock:")
_LIKELY = "*[sl]o[lnc][oek]*"  # Matches solo, lone and lock.
START = b"0"


def release(server: Server, names: Sequence[bytes]) -> None:
    if names:
        server.run("release_plugin_locks", names=names)


def note_in_use(server: Server) -> None:
    """Every claim then tells its worker."""
    server.run("note_plugin_locks")


def scan(server: Server, cursor: bytes) -> tuple[bytes, list[str]]:
    """The uniqueness locks among the next thousand keys, and the cursor after them, START at the end.

    It also notes any scheduler's lock that it comes across.
    """
    namespace = server.keys.namespace
    cursor, found = server.call("SCAN", cursor, "MATCH", _LIKELY, "COUNT", 1000)
    keys, prefixes = list(map(text, found)), tuple(namespace + prefix for prefix in _PREFIXES)
    note_schedulers(server, keys)
    return cursor, [key.removeprefix(namespace) for key in keys if key.startswith(prefixes)]


def note_schedulers(server: Server, keys: Iterable[str]) -> bool:
    """Ruby's lock may have any prefix, so scripts can check only those that a daemon has seen.

    Returns whether such a lock was among the keys.
    """
    start, end = server.keys.ruby_scheduler_start, server.keys.ruby_scheduler_end
    found = {key for key in keys if key.startswith(start) and key.endswith(end)} - {
        server.keys.ruby_scheduler
    }
    if found:
        server.write_anyway("SADD", server.keys.scheduler_locks, *found)
    return bool(found)
