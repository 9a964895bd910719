"""Resque's failed list."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from resqd.admin.entries import Failure, base_name, digest, read_failure
from resqd.admin.filter import ALL, Filter
from resqd.admin.sweep import Change, Progress, Source, Sweep, find, scan
from resqd.model.outcome import REMOVED
from resqd.store import Server, job_lists
from resqd.store.job_lists import Move
from resqd.store.queues import Destination
from resqd.store.server import text
from resqd.wire.priority import members
from resqd.wire.records import payload_to_retry

_MOST_GROUPS = 10_000  # Names come from payloads, so their number has no limit of its own.

_decode = json.JSONDecoder(strict=False).decode  # Whatever another Resque recorded goes back as it was.


@dataclass
class Group:
    """The failures of one job with one exception."""

    job: str
    exception: str
    count: int
    first_at: float | None
    latest: Failure


class Failed:
    def __init__(self, server: Server) -> None:
        self._server = server

    def count(self) -> int:
        return job_lists.failed(self._server).size

    def find(self, where: Filter = ALL, progress: Progress | None = None) -> Iterator[Failure]:
        """Newest first, read as they are asked for."""
        source = self._source(where)
        found = find(source, scan(self._server, source.jobs, True, progress), where)
        return map(_with_ref, found if where.ref is None else islice(found, 1))

    def summary(
        self, where: Filter = ALL, progress: Progress | None = None, newest: int | None = None
    ) -> list[Group]:
        """The largest group first. `newest` looks only at that many records."""
        source = self._source(where)
        groups: dict[tuple[str, str], Group] = {}
        for found in find(source, islice(scan(self._server, source.jobs, True, progress), newest), where):
            failure = found[2]
            if group := groups.get((failure.job, failure.exception)):
                group.count += 1
                group.first_at = failure.failed_at or group.first_at
            elif len(groups) < _MOST_GROUPS:
                key = failure.job, failure.exception
                groups[key] = Group(*key, 1, failure.failed_at, _with_ref(found))
        return sorted(groups.values(), key=lambda group: -group.count)

    def retry(self, where: Filter, dry_run: bool = False, progress: Progress | None = None) -> Change:
        """Move failures to the ends of their queues, oldest first, to start afresh.

        Skips records that name no job or queue, and (unless named by ref) those that resque-web has retried.
        """
        source = self._source(where)
        with closing(Sweep(self._server, where, dry_run, progress, source.jobs.size)) as sweep:
            if where.ref is None:
                sweep.forwards(source, partial(self._requeue, again=False))
            else:
                sweep.backwards(source, partial(self._requeue, again=True))
        return sweep.change

    def remove(self, where: Filter, dry_run: bool = False, progress: Progress | None = None) -> Change:
        source = self._source(where)
        with closing(Sweep(self._server, where, dry_run, progress, source.jobs.size)) as sweep:
            sweep.backwards(source, lambda _: REMOVED)
        return sweep.change

    def _source(self, where: Filter) -> Source[Failure]:
        jobs, suffix = job_lists.failed(self._server), self._server.suffix
        if where.position is not None:  # Since it was listed, it can only have moved towards the front.
            jobs = jobs._replace(size=min(jobs.size, where.position + 1))
        return Source(jobs, lambda entry: read_failure(entry, suffix))

    def _requeue(self, entry: bytes, again: bool) -> Move | None:
        with suppress(ValueError, RecursionError):
            match _decode(text(entry)):
                case {"payload": {"class": str()} as shown, "queue": str(queue)} as record if queue:
                    if again or not record.get("retried_at"):
                        payload, priority = payload_to_retry(shown)
                        queue = base_name(queue, self._server.suffix)
                        queue.encode(errors="surrogateescape")  # Raises if no key can have that name.
                        to = Destination.of(queue, priority, self._server.suffix)
                        return to.with_payload(payload if priority is None else members([payload])[0])
        return None


def _with_ref(found: tuple[int, bytes, Failure]) -> Failure:
    index, entry, failure = found
    failure.ref = f"{index}-{digest(entry)}"
    return failure
