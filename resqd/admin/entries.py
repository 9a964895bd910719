"""Reads whatever any Resque has stored. Nothing here raises: what makes no sense is shown as it is."""

import json
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from resqd.model import queue_names
from resqd.store.server import text
from resqd.wire import activejob
from resqd.wire.dates import read_time
from resqd.wire.payload import arguments
from resqd.wire.priority import split_class

_decode = json.JSONDecoder(parse_constant=str, strict=False).raw_decode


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


def parse(entry: bytes) -> dict[str, Any]:
    """The JSON object that an entry starts with, or an empty one."""
    try:
        found = _decode(text(entry).lstrip())[0]
    except (ValueError, RecursionError):
        return {}
    return found if type(found) is dict else {}


def identify(payload: Any, entry: bytes) -> tuple[str, list[Any], str | None, float | None, int]:
    """The first five fields of an Entry."""
    if type(payload) is not dict or type(name := payload.get("class")) is not str or not name:
        return "", [text(entry)], None, None, 1
    args, job_id, priority, attempt = arguments(payload.get("args")), payload.get("id"), None, 1
    if name[-1] == "}":
        name, priority = split_class(name)
    if type(stamp := payload.get("resqd")) is dict:
        job_id = stamp.get("id") if job_id is None else job_id
        attempt = stamp["attempt"] if type(stamp.get("attempt")) is int else 1
    if name == activejob.WRAPPER:
        match args:
            case [{"job_class": str(name), "arguments": list(args)} as inner]:
                job_id = inner.get("job_id", job_id)
    return name, args, str(job_id) if type(job_id) in (str, int) else None, priority, attempt


def read_failure(entry: bytes, suffix: str) -> Failure:
    record = parse(entry)
    get, frames = record.get, record.get("backtrace") or []
    return Failure(
        *identify(get("payload"), entry),
        base_name(get("queue"), suffix),
        "",
        read_time(str(get("failed_at"))),
        str(get("exception") or ""),
        str(get("error") or "") if record else text(entry),
        list(map(str, frames)) if type(frames) is list else str(frames).splitlines(),
        str(get("worker") or ""),
        bool(get("retried_at")),
    )
