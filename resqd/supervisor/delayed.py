"""Turns resque-scheduler's delayed entries into queued jobs."""

from resqd.errors import InvalidPayload, error_name
from resqd.log import log
from resqd.store import Server, timers
from resqd.store.queues import Destination
from resqd.wire.records import Failure, failure_record


def move_due(server: Server, worker: str) -> float | None:
    """Move some. Returns the seconds until there is more to do, if that is known."""
    wait, due = timers.peek_delayed(server)
    if due:
        timers.move_delayed(server, [(one, *_route(one.entry, server.suffix, worker)) for one in due])
    return wait


def _route(entry: bytes, suffix: str, worker: str) -> tuple[Destination, bytes]:
    try:
        return timers.route(entry, suffix)
    except InvalidPayload as error:
        failure = Failure.bounded(error_name(InvalidPayload), str(error), [])
        log.error("delayed.invalid", error=failure.error)
        return timers.FAILED_LIST, failure_record(entry, failure, worker, "delayed")
