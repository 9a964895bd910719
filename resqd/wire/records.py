"""What resque-web reads: failure records, and the job that a worker is running."""

import base64
import json
import re
import time
from contextlib import suppress
from typing import Any, NamedTuple

from resqd.errors import InvalidPayload
from resqd.model.job import Job
from resqd.model.metadata import NO_METADATA
from resqd.wire import metadata
from resqd.wire.payload import LARGE, MAX_PAYLOAD, arguments, compact, parse, read_job
from resqd.wire.priority import split_member

UNREADABLE = "resqd.InvalidPayload"  # The name under which a payload that is no job is logged and recorded.
_MAX_MESSAGE = 4000
_MAX_FRAMES = 100
_MAX_FRAME = 500
_MAX_DEPTH = 90  # Ruby's JSON parser refuses more than 100 levels.
# Laxer than resqd's own format, so that whatever another Resque recorded goes back as it was.
_encode_as_recorded = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class ErrorReport(NamedTuple):
    exception: str
    error: str
    backtrace: list[str]  # Innermost call first, as in Ruby.

    @classmethod
    def bounded(cls, exception: str, error: str, backtrace: list[str]) -> "ErrorReport":
        return cls(_clip(exception, _MAX_FRAME), _clip(error, _MAX_MESSAGE), bounded_backtrace(backtrace))

    @property
    def summary(self) -> str:
        return _clip(f"{self.exception}: {self.error}", _MAX_FRAME)


def bounded_backtrace(frames: list[str]) -> list[str]:
    if (excess := len(frames) - _MAX_FRAMES) > 0:
        half = _MAX_FRAMES // 2
        frames = [*frames[:half], f"... {excess} more frames ...", *frames[-half:]]
    return [_clip(frame, _MAX_FRAME) for frame in frames]


def frame_line(file: str, line: object, function: str) -> str:
    return f"{file}:{line}:in `{function}'"


def failure_record(
    payload: bytes, job: Job, error: ErrorReport, worker: str, is_readable: bool = True
) -> bytes:
    """`job` is what the log knows the payload as. Its id and attempt stay with the record."""
    return compact(
        {
            "failed_at": time.strftime("%Y/%m/%d %H:%M:%S UTC", time.gmtime()),
            "payload": _with_metadata(_presentable(payload) if is_readable else _as_text(payload), job),
            "exception": error.exception,
            "error": error.error,
            "backtrace": error.backtrace,
            "worker": _clean(worker),
            "queue": _clean(job.queue),
        }
    )


def running_record(payload: bytes, job: Job, started_at: float) -> bytes:
    # Under another class, so that nobody retries it without its arguments if Ruby prunes the worker.
    stub = {"class": f"{_clip(job.name, _MAX_FRAME)} (too large to show)", "args": []}
    run_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(started_at))
    shown = _presentable(payload) if len(payload) < LARGE else stub
    return compact({"queue": _clean(job.queue), "run_at": run_at, "payload": shown})


def original_bytes(shown: dict[str, Any]) -> bytes | None:
    """The bytes behind a recorded payload that could not be shown as it was."""
    match shown:
        case {"raw": "base64", "args": [str(encoded)]}:
            return base64.b64decode(encoded)
        case {"raw": "utf-8", "args": [str(text)]}:
            return text.encode()
    return None


def payload_to_retry(shown: dict[str, Any]) -> tuple[bytes, float | None]:
    """A failure record's payload, to start afresh under the same id, and its priority."""
    original = original_bytes(shown)
    # A lone surrogate comes out as JSON's own escape for it.
    payload = original or _encode_as_recorded(_without_own_keys(shown)).encode(errors="backslashreplace")
    try:
        document = shown if original is None else parse(original)
        job, recorded = read_job(document, "", ""), metadata.read(shown)
    except InvalidPayload:
        return payload if original is None else original, None
    fresh = (job.metadata if recorded == NO_METADATA else recorded).afresh()
    return metadata.replace(split_member(payload)[0].strip(), fresh), job.priority


def _presentable(payload: bytes) -> dict[str, Any]:
    """The payload without resqd's own keys, or its exact bytes as text if Ruby could not read it."""
    with suppress(InvalidPayload, ValueError):
        document = parse(payload)
        read_job(document, "", "", revive=True)  # resque-web raises on a malformed Active Job wrapper.
        if _depth_within(document, _MAX_DEPTH) and compact(document):
            # resque-web splats the arguments, which would take an object apart.
            return _without_own_keys(document) | {"args": arguments(document.get("args"))}
    return _as_text(payload)


def _without_own_keys(document: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in document.items() if key not in (metadata.CORE, metadata.EXTRA, "order")
    }


def _with_metadata(shown: dict[str, Any], job: Job) -> dict[str, Any]:
    has_own_id = read_job(shown, "", "").id == job.id
    kept = job.metadata.afresh()._replace(
        id=None if has_own_id else _clean(job.id), failed_attempt=job.attempt if job.attempt > 1 else None
    )
    return shown | metadata.as_keys(kept)


def _as_text(payload: bytes) -> dict[str, Any]:
    payload = metadata.split(payload)[0] if len(payload) >= LARGE else payload
    with suppress(UnicodeDecodeError):
        if len(payload) <= MAX_PAYLOAD:  # Escapes could swell a larger one many times over.
            return {"class": UNREADABLE, "args": [payload.decode()], "raw": "utf-8"}
    return {"class": UNREADABLE, "args": [base64.b64encode(payload).decode()], "raw": "base64"}


def _depth_within(value: dict[str, Any] | list[Any], levels: int) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(
        _depth_within(item, levels - 1) for item in items if isinstance(item, dict | list)
    )


def _clip(text: str, limit: int) -> str:
    return _clean(text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters)")


def _clean(text: str) -> str:
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
