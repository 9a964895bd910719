"""The codec: reads a job from a payload by any producer, and writes payloads as Ruby does."""

import json
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NoReturn

from resqd.errors import InvalidPayload
from resqd.model.job import Job
from resqd.wire import activejob, json_text, metadata
from resqd.wire.outline import outline
from resqd.wire.priority import split_class, split_member

MAX_PAYLOAD = 64 * 2**20
LARGE = 2**18  # From this size, parsing a payload takes long enough, and memory enough, to matter.


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


_decode = json.JSONDecoder(parse_constant=_refuse).raw_decode
_decode_leniently = json.JSONDecoder(parse_constant=str, strict=False).raw_decode
_encode = json_text.encoder()


def parse(payload: bytes) -> Any:
    """A payload's JSON, which must be strict. Raises InvalidPayload."""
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
    return found


def parse_ends(payload: bytes, needed: Collection[str] = ("class",)) -> Any:
    """As `parse`, but without a large payload's arguments, so that the supervisor stays quick and small."""
    return parse(payload) if len(payload) < LARGE else outline(payload, needed)


def parse_leniently(entry: bytes) -> dict[str, Any]:
    """For showing what any program has stored: the object that an entry starts with, or an empty one."""
    try:
        found = _decode_leniently(entry.decode(errors="surrogateescape").lstrip())[0]
    except (ValueError, RecursionError):
        return {}
    return found if type(found) is dict else {}


def read_job(document: Any, queue: str, fallback_id: str, revive: bool = False) -> Job:
    """The job in a parsed payload. It gets `fallback_id` unless it has an id. Raises InvalidPayload.

    With `revive`, the dates and the like that Active Job and pyres encode become Python's own.
    """
    if type(document) is not dict:
        raise InvalidPayload("the payload is not a JSON object")
    name, args = document.get("class"), document.get("args")
    if type(name) is not str or not name:
        raise InvalidPayload('the payload has no "class" that names a job')
    job = Job(name, args if type(args) is list else arguments(args), queue, fallback_id)
    if name[-1] == "}":
        job.name, job.priority = split_class(name)
    if len(document) > 2 or args is None or job.name == activejob.WRAPPER:
        try:
            _read_the_rest(job, document, revive)
        except RecursionError:
            raise InvalidPayload("the payload is nested too deeply") from None
    return job


def arguments(args: object) -> list[Any]:
    """Some producers write no arguments as null, and a single one without its list."""
    return args if isinstance(args, list) else [] if args is None else [args]


def _read_the_rest(job: Job, document: dict[str, Any], revive: bool) -> None:
    if metadata.CORE in document or metadata.EXTRA in document:
        job.metadata = metadata.read(document)
        job.id = job.metadata.id or job.id
    if type(given_id := document.get("id")) in (str, int):
        job.id = str(given_id)
    if job.name == activejob.WRAPPER:
        job.name, given_id, job.args = activejob.unwrap(job.args)
        job.id = given_id or job.id
        if revive:
            job.args, job.kwargs = activejob.revive(job.name, job.args)
    elif revive and "enqueue_timestamp" in document:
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
            # Leave room for metadata, so that a job that was accepted can also be retried.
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
