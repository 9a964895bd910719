"""A job's metadata, as the last two keys of its payload.

They are spliced in and out, so the producer's own bytes never change. `resqd` has the fields that every
release knows, and must come last. All others go under `resqd_extra`, which a release may pass on unread.
"""

import json
from dataclasses import fields
from typing import Any

from resqd.errors import InvalidPayload
from resqd.model.metadata import NO_METADATA, Interruption, Metadata
from resqd.wire.priority import split_member

FORMAT = 1
LONGEST = 2**19  # In bytes. Metadata is looked for only this far from the end.
CORE, EXTRA = "resqd", "resqd_extra"
# Each key's fields, and their names in Metadata. Scripts look for `unique` at the very end.
_FIELDS = {
    EXTRA: {"names": "names", "error": "error", "failed_attempt": "failed_attempt"},
    CORE: {"id": "id", "attempt": "attempt", "deaths": "deaths", "mark": "interruption", "unique": "unique"},
}
_encode = json.JSONEncoder(separators=(",", ":"), default=vars).encode


def read(document: dict[str, Any]) -> Metadata:
    """Raises InvalidPayload."""
    known: dict[str, Any] = {}
    unknown: dict[str, Any] = {}
    for key, names in _FIELDS.items():
        if key in document:
            stored = dict(document[key]) if type(document[key]) is dict else {}
            if stored.pop("v", None) != FORMAT:
                raise InvalidPayload(f'the "{key}" key is not in format {FORMAT}')
            known |= {names[field]: stored.pop(field) for field in names.keys() & stored.keys()}
            unknown |= {key: stored} if stored else {}
    try:
        if (cut_short := known.get("interruption")) is not None:
            known["interruption"] = Interruption(*(cut_short[one.name] for one in fields(Interruption)))
        if _is_sound(metadata := Metadata(**known, unknown=unknown or NO_METADATA.unknown)):
            return metadata
    except (TypeError, KeyError):
        pass
    raise InvalidPayload(f'the "{CORE}" key is not in format {FORMAT}')


def as_keys(metadata: Metadata) -> dict[str, Any]:
    """The keys to add to a payload. One that would say nothing is left out."""
    keys = {}
    for key, names in _FIELDS.items():
        stored = dict(metadata.unknown.get(key, ()))
        for field, name in names.items():
            if (value := getattr(metadata, name)) != getattr(NO_METADATA, name):
                stored[field] = value
        if stored:
            keys[key] = {"v": FORMAT} | stored
    return keys


def append(payload: bytes, metadata: Metadata) -> bytes:
    """Add metadata to a payload that is valid and has none yet."""
    if not (keys := as_keys(metadata)):
        return payload
    body, uuid = split_member(payload)
    return b"".join([body.rstrip()[:-1], b",", _encode(keys)[1:].encode(), uuid])


def replace(payload: bytes, metadata: Metadata) -> bytes:
    return append(split(payload)[0], metadata)


def split(payload: bytes) -> tuple[bytes, dict[str, Any]]:
    """The payload without its metadata, and the keys that held it."""
    body, uuid = split_member(payload)
    for key in (EXTRA, CORE):
        if (start := body.rfind(b',"%s":' % key.encode(), -LONGEST)) >= 0:
            try:
                keys = json.loads(b"{" + body[start + 1 :])  # This fails if it is inside an argument.
            except (ValueError, RecursionError):
                continue
            if keys.keys() <= _FIELDS.keys():
                return body[:start] + b"}" + uuid, keys
    return payload, {}


def _is_sound(metadata: Metadata) -> bool:
    last, names = metadata.interruption or Interruption("", ""), metadata.names
    return (
        isinstance(last.backtrace, list)
        and isinstance(last.duration, int | float)
        and isinstance(names, list | None)
        and isinstance(metadata.failed_attempt, int | None)
        and all(isinstance(text, str) for text in (last.kind, last.reason, last.worker, *last.backtrace))
        and all(
            isinstance(text, str | None)
            for text in (metadata.id, metadata.unique, metadata.error, *(names or ()))
        )
        and all(type(count) is int and 0 <= count < 2**31 for count in (metadata.attempt, metadata.deaths))
    )
