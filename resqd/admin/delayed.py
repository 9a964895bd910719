"""Jobs that wait for their time: resque-scheduler's delayed jobs, and resqd's retries."""

import heapq
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, takewhile
from typing import cast

from resqd.admin.entries import DelayedJob, base_name, digest, entry_fields, shown_job
from resqd.admin.filter import ALL, Filter
from resqd.admin.sweep import Change, Progress, Source, Sweep, find, scan
from resqd.errors import InvalidPayload
from resqd.model.outcome import REMOVED
from resqd.store import Server, delayed, job_lists
from resqd.store.job_lists import RUN_NOW, Move, Waiting
from resqd.wire.payload import parse_leniently

# resque-scheduler has a list for each second. Beyond this many, each counts as one job, to stay quick.
_MOST_COUNTED = 10_000


class Delayed:
    def __init__(self, server: Server) -> None:
        self._server = server

    def count(self) -> int:
        sizes = [jobs.size for _, jobs in islice(job_lists.delayed(self._server), _MOST_COUNTED)]
        later = job_lists.count_seconds(self._server) - len(sizes) if len(sizes) == _MOST_COUNTED else 0
        return sum(sizes) + later + job_lists.waiting(self._server).size

    def find(self, where: Filter = ALL) -> Iterator[DelayedJob]:
        """Soonest first, read as they are asked for."""
        scheduled = (job for source in self._scheduled(where) for job in self._find(source, where))
        found = heapq.merge(self._find(self._waiting(), where), scheduled, key=lambda job: job.due)
        return islice(found, None if where.ref is None else 1)

    def run(self, where: Filter, dry_run: bool = False, progress: Progress | None = None) -> Change:
        """Move jobs to their queues now. Skips entries that name no job or queue."""
        return self._sweep(where, lambda _: RUN_NOW, self._route, dry_run, progress)

    def remove(self, where: Filter, dry_run: bool = False, progress: Progress | None = None) -> Change:
        return self._sweep(where, lambda _: REMOVED, lambda _: REMOVED, dry_run, progress)

    def replace(self, where: Filter, move: Callable[[bytes], Move]) -> Change:
        """Send each job where `move` says, given its payload."""
        return self._sweep(where, lambda member: move(cast(Waiting, member).payload), move, False, None)

    def _sweep(
        self,
        where: Filter,
        of_waiting: Callable[[bytes], Move | None],
        of_scheduled: Callable[[bytes], Move | None],
        dry_run: bool,
        progress: Progress | None,
    ) -> Change:
        sweep = Sweep(self._server, where, dry_run, progress, self.count() if progress else 0)
        sweep.forwards(self._waiting(), of_waiting)
        for source in takewhile(lambda _: not sweep.is_done, self._scheduled(where)):
            sweep.forwards(source, of_scheduled)
        return sweep.change

    def _find(self, source: Source[DelayedJob], where: Filter) -> Iterator[DelayedJob]:
        for _, entry, job in find(source, scan(self._server, source.jobs), where):
            job.ref = f"{job.due:.0f}-{digest(entry)}"
            yield job

    def _waiting(self) -> Source[DelayedJob]:
        def read(entry: bytes) -> DelayedJob:
            member = cast(Waiting, entry)
            return self._read(member.payload, member.due, member.stored_name)

        return Source(job_lists.waiting(self._server), read)

    def _scheduled(self, where: Filter) -> Iterator[Source[DelayedJob]]:
        for due, jobs in job_lists.delayed(self._server, where.position):
            if where.position is not None and due > where.position:
                return
            yield Source(jobs, partial(self._read, due=due))

    def _read(self, payload: bytes, due: float, stored_name: str | None = None) -> DelayedJob:
        document = parse_leniently(payload)
        job = shown_job(
            document, payload, base_name(stored_name or document.get("queue"), self._server.suffix)
        )
        return DelayedJob(**entry_fields(job), due=due, error=job.metadata.error)

    def _route(self, entry: bytes) -> Move | None:
        try:
            return delayed.route(entry, self._server.suffix)
        except InvalidPayload:
            return None
