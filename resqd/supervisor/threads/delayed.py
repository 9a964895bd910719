"""Turns resque-scheduler's delayed entries into queued jobs."""

from resqd.errors import InvalidPayload, error_name
from resqd.logs import log
from resqd.model.outcome import Outcome
from resqd.store import Server, delayed, plugin_locks
from resqd.store.job_lists import Move
from resqd.store.server import Refused
from resqd.wire.records import Failure, failure_record


class DelayedMover:
    def __init__(self, server: Server, worker: str) -> None:
        """`worker` is the name in the failure record of a bad entry."""
        self._server, self._worker = server, worker
        self._cursor: bytes | None = plugin_locks.START

    def step(self) -> float | None:
        """Move some. Returns the seconds until there is more to do, if that is known."""
        wait, due = delayed.peek_delayed(self._server)
        if wait is not None and self._cursor:
            self._look_for_schedulers(self._cursor)
            return 0
        if due:
            delayed.move_delayed(self._server, [(one, self._route(one.entry)) for one in due])
        return wait

    def _look_for_schedulers(self, cursor: bytes) -> None:
        """Before the first move, search all keys for a Ruby scheduler whose lock has a prefix."""
        try:
            cursor = plugin_locks.scan(self._server, cursor)[0]
        except Refused:  # A restricted user need not have SCAN.
            cursor = plugin_locks.START
        self._cursor = None if cursor == plugin_locks.START else cursor

    def _route(self, entry: bytes) -> Move:
        try:
            return delayed.route(entry, self._server.suffix)
        except InvalidPayload as error:
            failure = Failure.bounded(error_name(InvalidPayload), str(error), [])
            log.error("delayed.invalid", error=failure.error)
            return Outcome("fail", failure_record(entry, failure, self._worker, "delayed"))
