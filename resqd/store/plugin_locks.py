"""The locks that other Resques' uniqueness plugins take."""

from collections.abc import Sequence

from resqd.store.server import Server, text

_PREFIXES = ("solo:queue:", "loners:queue:", "lock:")

START = b"0"


def release(server: Server, names: Sequence[bytes]) -> None:
    prefix = server.keys.namespace.encode()
    if names and server.call("DEL", *(prefix + name for name in names)):
        note_in_use(server)


def note_in_use(server: Server) -> None:
    """Every claim then tells its worker."""
    server.run("note_plugin_locks")


def scan(server: Server, cursor: bytes) -> tuple[bytes, list[str]]:
    """The locks among the next thousand keys, and the cursor after them, which is START at the end."""
    namespace = server.keys.namespace
    cursor, keys = server.call("SCAN", cursor, "MATCH", "*:[sl]o[lnc][oek]*", "COUNT", 1000)
    prefixes = tuple(namespace + prefix for prefix in _PREFIXES)
    return cursor, [key.removeprefix(namespace) for key in map(text, keys) if key.startswith(prefixes)]
