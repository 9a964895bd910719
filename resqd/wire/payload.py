"""Reads a job from a payload by any producer, and writes payloads as Ruby does."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import Any, NoReturn

from resqd.errors import InvalidPayload
from resqd.wire import activejob, json_text
from resqd.wire.metadata import Metadata, split_stamp
from resqd.wire.priority import split_class, split_member

MAX_PAYLOAD = 64 * 2**20
LARGE = 2**18  # From this size, parsing a payload takes long enough, and memory enough, to matter.

_NAMES = re.compile(rb'"(class|job_class|job_id)"\s*:\s*("(?:[^"\\]|\\.)*")')


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


_decode = json.JSONDecoder(parse_constant=_refuse).raw_decode
_encode = json_text.encoder()


class Job:
    """One run of a job, as `resqd.current()`, middleware and hooks see it."""

    # Class-level defaults keep the common job cheap to build.
    kwargs: Mapping[str, Any] = MappingProxyType({})
    priority: float | None = None
    metadata = Metadata()

    def __init__(self, name: str, args: list[Any], queue: str, id: str) -> None:
        self.name = name
        self.args = args
        self.queue = queue
        self.id = id

    @property
    def attempt(self) -> int:
        """1 on the first run, and one more on each retry."""
        return self.metadata.attempt

    def __repr__(self) -> str:
        return f"<Job {self.name} id={self.id} queue={self.queue} attempt={self.attempt}>"


def document(payload: bytes) -> dict[str, Any]:
    """The JSON object in a payload, which is known to have a class."""
    if len(payload) > MAX_PAYLOAD:
        raise InvalidPayload(f"the payload has {len(payload):,} bytes; the limit is 64 MB")
    try:
        text = payload.decode().lstrip(" \t\r\n")
        found, end = _decode(text)
    except UnicodeDecodeError as error:
        raise InvalidPayload(f"the payload is not UTF-8 (byte {error.start})") from None
    except RecursionError:
        raise InvalidPayload("the payload is nested too deeply") from None
    except ValueError as error:
        raise InvalidPayload(
            f"the payload is not valid JSON: {error}" if payload else "the payload is empty"
        ) from None
    if end != len(text) and split_member(text[end:].encode())[0].strip():
        raise InvalidPayload(f"the payload has more after its JSON (character {end})")
    if type(found) is not dict:
        raise InvalidPayload("the payload is not a JSON object")
    if type(name := found.get("class")) is not str or not name:
        raise InvalidPayload('the payload has no "class" that names a job')
    return found


def decode(payload: bytes, queue: str, fallback_id: str) -> Job:
    """The job in a payload. It gets `fallback_id` unless it has an id already."""
    found = document(payload)
    name, args = found["class"], found.get("args")
    job = Job(name, args if type(args) is list else arguments(args), queue, fallback_id)
    if name[-1] == "}":
        job.name, job.priority = split_class(name)
    try:
        if len(found) > 2 or args is None:
            _read_extra_keys(job, found)
        if job.name == activejob.WRAPPER:
            job.name, given_id, job.args, job.kwargs = activejob.unwrap(job.args)
            job.id = given_id or job.id
    except RecursionError:
        raise InvalidPayload("the payload is nested too deeply") from None
    return job


def skim(payload: bytes, queue: str, fallback_id: str) -> Job:
    """As `decode`, but a large payload is read only at its ends, and its arguments are left out."""
    if len(payload) < LARGE:
        return decode(payload, queue, fallback_id)
    names = dict(reversed(_NAMES.findall(payload, 0, 4096)))
    inner = b'{"job_class":%s,"job_id":%s,"arguments":[]}' % (
        names.get(b"job_class", b'"?"'),
        names.get(b"job_id", b"null"),
    )
    if len(payload) > MAX_PAYLOAD or not split_member(payload[-200:])[0].rstrip().endswith(b"}"):
        raise InvalidPayload("the payload is not a job")
    outline = b'{"class":%s,"args":[%s]%s}' % (names.get(b"class", b'"?"'), inner, split_stamp(payload)[1])
    job = decode(outline, queue, fallback_id)
    job.args = []
    return job


def arguments(args: object) -> list[Any]:
    """Some producers write no arguments as null, and a single one without its list."""
    return args if isinstance(args, list) else [] if args is None else [args]


def _read_extra_keys(job: Job, found: dict[str, Any]) -> None:
    if "resqd" in found:
        job.metadata = Metadata.read(found["resqd"])
        job.id = job.metadata.id or job.id
    if type(given_id := found.get("id")) in (str, int):
        job.id = str(given_id)
    if "enqueue_timestamp" in found:
        job.args = _revive_pyres(job.args)


def _revive_pyres(value: Any) -> Any:
    """pyres writes a datetime as "@D:" and its ISO form, and its jobs expect the datetime back."""
    if isinstance(value, list):
        return [_revive_pyres(item) for item in value]
    if isinstance(value, dict):
        return {key: _revive_pyres(item) for key, item in value.items()}
    if isinstance(value, str) and value.startswith("@D:"):
        try:
            return datetime.fromisoformat(value[3:])
        except ValueError:
            pass
    return value


def compact(value: object) -> bytes:
    """Strict, compact JSON in raw UTF-8. Anything else raises TypeError or ValueError."""
    return _encode(value).encode()


def encode(name: str, calls: Iterable[Sequence[object]], queue: str | None = None) -> list[bytes]:
    """A payload for each list of arguments, exactly as Ruby writes it. Delayed ones name their `queue`."""
    head = b'{"class":%s,"args":' % compact(name)
    tail = b"}" if queue is None else b',"queue":%s}' % compact(queue)
    payloads = []
    try:
        for args in calls:
            encoded = _encode(args if type(args) is list else argument_list(args)).encode()
            if b"{" in encoded:
                _require_text_keys(args)
            # Leave room for a stamp, so that a job that was accepted can also be retried.
            if len(encoded) > MAX_PAYLOAD - 2**16:
                raise ValueError(f"its arguments take {len(encoded):,} bytes, and the limit is 64 MB")
            payloads.append(head + encoded + tail)
    except TypeError as error:
        raise TypeError(f"cannot enqueue {name}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot enqueue {name}: {error}") from None
    return payloads


def argument_list(args: Sequence[object]) -> Sequence[object]:
    """A string is a sequence too, but never what was meant."""
    if not isinstance(args, (list, tuple)):
        raise TypeError(f"expected a list of arguments for each job, not {type(args).__name__}")
    return args


def _require_text_keys(value: object) -> None:
    """json would quietly turn the key 1 into "1", and the job would get something else than was sent."""
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise TypeError(f"keys must be text, not {type(key).__name__}")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            if isinstance(item, dict | list | tuple):
                _require_text_keys(item)
