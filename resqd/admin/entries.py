"""Reads whatever any Resque has stored. Nothing here raises: what makes no sense is shown as it is."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from resqd.errors import InvalidPayload
from resqd.model import queue_names
from resqd.model.job import Job
from resqd.store.server import text
from resqd.wire.dates import read_time
from resqd.wire.payload import parse_leniently, read_job


@dataclass
class Entry:
    """A job, wherever it is stored."""

    job: str  # Empty if it is unreadable. Then `args` holds its text.
    args: list[Any]
    id: str | None  # Its producer's, or the one it got on its first run.
    priority: float | None
    attempt: int
    queue: str
    ref: str  # Names this entry in a Filter.


@dataclass
class DelayedJob(Entry):
    due: float
    error: str | None  # Of a retry: why its last attempt failed.


@dataclass
class Failure(Entry):
    failed_at: float | None
    exception: str
    error: str
    backtrace: list[str]
    worker: str
    is_retried: bool  # By resque-web, which leaves the record in the list.


def digest(entry: bytes) -> str:
    return blake2b(entry, digest_size=5).hexdigest()


def base_name(queue: object, suffix: str) -> str:
    return queue_names.base_name(queue, suffix) if type(queue) is str else ""


def shown_job(document: object, entry: bytes, queue: str) -> Job:
    """The job in a parsed payload. An entry that is none has no name, and its text for an argument."""
    try:
        return read_job(document, queue, "")
    except InvalidPayload:
        return Job("", [text(entry)], queue, "")


def entry_fields(job: Job) -> dict[str, Any]:
    """The fields that every kind of Entry has. Its ref is filled in once its position is known."""
    return {
        "job": job.name,
        "args": job.args,
        "id": job.id or None,
        "priority": job.priority,
        "attempt": job.attempt,
        "queue": job.queue,
        "ref": "",
    }


def read_failure(entry: bytes, suffix: str) -> Failure:
    record = parse_leniently(entry)
    get, frames = record.get, record.get("backtrace") or []
    job = shown_job(get("payload"), entry, base_name(get("queue"), suffix))
    job.metadata = job.metadata._replace(attempt=job.metadata.failed_attempt or job.attempt)
    return Failure(
        **entry_fields(job),
        failed_at=read_time(str(get("failed_at"))),
        exception=str(get("exception") or ""),
        error=str(get("error") or "") if record else text(entry),
        backtrace=list(map(str, frames)) if type(frames) is list else str(frames).splitlines(),
        worker=str(get("worker") or ""),
        is_retried=bool(get("retried_at")),
    )
