"""What resque-web reads: failure records, and the job that a worker is running."""

import base64
import re
import time
from contextlib import suppress
from typing import Any, NamedTuple

from resqd.errors import InvalidPayload
from resqd.wire.metadata import split_stamp
from resqd.wire.payload import LARGE, MAX_PAYLOAD, Job, arguments, compact, decode, document

_MAX_MESSAGE = 4000
_MAX_FRAMES = 100
_MAX_FRAME = 500
_MAX_DEPTH = 90  # Ruby's JSON parser refuses more than 100 levels.


class Failure(NamedTuple):
    exception: str
    error: str
    backtrace: list[str]  # Innermost call first, as in Ruby.

    @classmethod
    def bounded(cls, exception: str, error: str, backtrace: list[str]) -> "Failure":
        return cls(_clip(exception, _MAX_FRAME), _clip(error, _MAX_MESSAGE), bounded_backtrace(backtrace))


def bounded_backtrace(frames: list[str]) -> list[str]:
    if (excess := len(frames) - _MAX_FRAMES) > 0:
        half = _MAX_FRAMES // 2
        frames = [*frames[:half], f"... {excess} more frames ...", *frames[-half:]]
    return [_clip(frame, _MAX_FRAME) for frame in frames]


def frame_line(file: str, line: object, function: str) -> str:
    return f"{file}:{line}:in `{function}'"


def failure_record(payload: bytes, failure: Failure, worker: str, queue: str, parse: bool = True) -> bytes:
    return compact(
        {
            "failed_at": time.strftime("%Y/%m/%d %H:%M:%S UTC", time.gmtime()),
            "payload": _presentable(payload) if parse else _as_text(payload),
            "exception": failure.exception,
            "error": failure.error,
            "backtrace": failure.backtrace,
            "worker": _clean(worker),
            "queue": _clean(queue),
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


def _presentable(payload: bytes) -> dict[str, Any]:
    """The payload without resqd's own keys, or its exact bytes as text if Ruby could not read it."""
    try:
        decode(payload, "", "")  # resque-web raises on a malformed Active Job wrapper.
        found = document(payload)
        found.pop("resqd", None)
        found.pop("order", None)
        if _depth_within(found, _MAX_DEPTH) and compact(found):
            # resque-web splats the arguments, which would take an object apart.
            return found | {"args": arguments(found.get("args"))}
    except (InvalidPayload, ValueError):
        pass
    return _as_text(payload)


def _as_text(payload: bytes) -> dict[str, Any]:
    payload = split_stamp(payload)[0] if len(payload) >= LARGE else payload
    with suppress(UnicodeDecodeError):
        if len(payload) <= MAX_PAYLOAD:  # Escapes could swell a larger one beyond what Redis takes.
            return {"class": "resqd.InvalidPayload", "args": [payload.decode()], "raw": "utf-8"}
    return {"class": "resqd.InvalidPayload", "args": [base64.b64encode(payload).decode()], "raw": "base64"}


def _depth_within(value: dict[str, Any] | list[Any], levels: int) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(
        _depth_within(item, levels - 1) for item in items if isinstance(item, dict | list)
    )


def _clip(text: str, limit: int) -> str:
    return _clean(text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters)")


def _clean(text: str) -> str:
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
