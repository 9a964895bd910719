"""Jobs that wait for their time: retries, and resque-scheduler's delayed jobs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from resqd.errors import InvalidPayload
from resqd.store.job_lists import Move, as_table
from resqd.store.queues import Addressed, Destination
from resqd.store.server import Server, text
from resqd.wire.outline import HEAD
from resqd.wire.payload import LARGE, compact, parse_ends, read_job
from resqd.wire.priority import members

_STEP = 200  # Few enough that Redis is never blocked for long.


class Delayed(NamedTuple):
    second: bytes
    entry: bytes  # Abridged if it is large; see lua/lib/abridge.lua.
    digest: str | None = None  # If set, the entry moves only if all of its bytes have this SHA-1.


def promote(server: Server) -> float | None:
    """Move some retries that are due. Returns the seconds until the next is, if any waits."""
    wait = server.run("promote", most=_STEP)
    return None if wait is None else float(wait)


def peek_delayed(server: Server) -> tuple[float | None, list[Delayed]]:
    """The seconds until there is more to do, if ever, and some entries that are due."""
    if not (reply := server.run("peek_delayed", most=_STEP)):
        return None, []
    wait, due = reply
    return float(wait), [Delayed(*due[i : i + 2]) for i in range(0, len(due), 2)]


def in_full(server: Server, delayed: Delayed) -> Delayed:
    """With all of its bytes. If another host has moved it meanwhile, moving this does nothing."""
    if len(delayed.entry) < LARGE:
        return delayed
    first = server.call("LINDEX", server.keys.delayed + text(delayed.second), 0) or b""
    is_same = first[:HEAD] == delayed.entry[:HEAD] and first[-HEAD:] == delayed.entry[-HEAD:]
    return delayed._replace(entry=first) if is_same else delayed


def route(entry: bytes, suffix: str, whole: bytes | None = None) -> Addressed:
    """An entry's queue and its payload there. Raises InvalidPayload.

    If the entry is abridged and its ends do not say enough, pass all its bytes as `whole`.
    """
    found = parse_ends(whole or entry, ["class", "queue"])
    priority = read_job(found, "", "").priority
    if not isinstance(queue := found.get("queue"), str) or not queue:
        raise InvalidPayload('the delayed entry has no "queue"')
    try:
        # Ruby puts the queue last, and drops it when moving. Others keep it, wherever it is.
        tail = b',"queue":%s}' % compact(queue)
    except ValueError:
        raise InvalidPayload("the delayed entry's queue is not valid text") from None
    payload = entry.strip()
    if payload.endswith(tail):
        payload = payload[: -len(tail)] + b"}"
    to = Destination.of(queue, priority, suffix)
    return to.with_payload(payload if priority is None else members([payload])[0])


def move_delayed(server: Server, moves: Sequence[tuple[Delayed, Move]]) -> None:
    tables = [as_table(one.entry, move) | {"second": one.second, "digest": one.digest} for one, move in moves]
    server.run("move_delayed", moves=tables)


def shorten_waits(server: Server) -> Iterator[None]:
    """Let no job wait longer than its delay, whatever Redis's clock did. It yields after each short step."""
    cursor = b"0"
    while (cursor := server.run("shorten_waits", cursor=cursor)) != b"0":
        yield
