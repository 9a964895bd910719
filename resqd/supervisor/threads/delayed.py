"""Turns resque-scheduler's delayed entries into queued jobs."""

from contextlib import suppress
from hashlib import sha1

from resqd.errors import InvalidPayload, error_name
from resqd.logs import log
from resqd.model import ids
from resqd.model.job import Job
from resqd.model.outcome import Outcome
from resqd.store import Server, delayed, plugin_locks
from resqd.store.delayed import Delayed
from resqd.store.job_lists import Move
from resqd.store.server import Refused
from resqd.wire.payload import LARGE
from resqd.wire.records import UNREADABLE, ErrorReport, failure_record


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
            delayed.move_delayed(self._server, list(map(self._route, due)))
        return wait

    def _look_for_schedulers(self, cursor: bytes) -> None:
        """Before the first move, search all keys for a Ruby scheduler whose lock has a prefix."""
        try:
            cursor = plugin_locks.scan(self._server, cursor)[0]
        except Refused:  # A restricted user need not have SCAN.
            cursor = plugin_locks.START
        self._cursor = None if cursor == plugin_locks.START else cursor

    def _route(self, one: Delayed) -> tuple[Delayed, Move]:
        with suppress(InvalidPayload):
            return one, delayed.route(one.entry, self._server.suffix)
        whole = delayed.in_full(self._server, one)
        try:
            return one, delayed.route(one.entry, self._server.suffix, whole.entry)
        except InvalidPayload as error:
            job = Job(UNREADABLE, [], "delayed", ids.token())
            report = ErrorReport.bounded(error_name(InvalidPayload), str(error), [])
            log.error("delayed.invalid", id=job.id, error=report.error)
            record = failure_record(whole.entry, job, report, self._worker, len(whole.entry) < LARGE)
            digest = sha1(whole.entry, usedforsecurity=False).hexdigest()
            return one._replace(digest=digest), Outcome("fail", record)
