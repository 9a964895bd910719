"""resqd's uniqueness locks, and the search for the jobs that hold them; see lua/lib/unique.lua."""

from collections.abc import Collection, Iterator

from resqd.store.server import Server, text

_STEP = 1000  # Entries to a script call.
_STEP_BYTES = 2**20


def locked_queues(server: Server) -> set[str]:
    return set(map(text, server.call("SMEMBERS", server.keys.locked_queues)))


def holders(server: Server, queue: str) -> Iterator[list[bytes]]:
    """The holders of the locks that were taken for a queue, a few at a time."""
    cursor = None
    while cursor != b"0":
        cursor, found = server.call("SSCAN", server.keys.holders_in + queue, cursor or 0, "COUNT", _STEP)
        yield found


def search(server: Server, queue: str) -> Iterator[list[bytes]]:
    """The holders among a queue's jobs, in short steps. It can miss a job that moves meanwhile."""
    for key in server.queue_keys(queue):
        yield from _search_from_the_end(server, key)
    for lease in server.run("list_leases"):
        yield server.run("find_holders", lease=lease)[0]
    yield from _search_from_the_end(server, server.keys.waiting)


def missing(server: Server, queue: str, suspects: Collection[bytes]) -> list[bytes]:
    """Those whose jobs are nowhere. This is exact, because it is one step, however long that takes."""
    keys = [*server.queue_keys(queue), server.keys.waiting]
    return list(server.run("missing_holders", holders=list(suspects), keys=keys))


def still_holding(server: Server, queue: str, suspects: list[bytes]) -> list[bytes]:
    answers = server.call("SMISMEMBER", server.keys.holders_in + queue, *suspects)
    return [holder for holder, is_listed in zip(suspects, answers, strict=True) if is_listed]


def release(server: Server, gone: list[bytes], only_expired: bool = False) -> int:
    return int(server.run("release_locks", holders=gone, only_expired=only_expired))


def _search_from_the_end(server: Server, key: str) -> Iterator[list[bytes]]:
    """Counted from the end, entries keep their places while workers take others from the front."""
    done, width = 0, 8
    while True:
        found, entries, size = server.run("find_holders", key=key, first=-done - width, last=-done - 1)
        yield found
        if entries < width:
            return
        done, width = done + width, max(1, min(4 * width, _STEP, width * _STEP_BYTES // (size + 1)))
