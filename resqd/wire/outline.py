"""Reads the ends of a large payload, which hold all but its arguments. Parsing it would take far longer."""

import json
import re
from contextlib import suppress
from typing import Any

from resqd.errors import InvalidPayload
from resqd.wire import metadata
from resqd.wire.priority import split_member

HEAD = 4096  # lua/lib/abridge.lua keeps this much of the start, and enough of the end.
_TAIL = 4096
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_LIST_OF_OBJECTS = re.compile(r"\[\s*(?=\{)")
_NEXT_KEY = re.compile(r',(?=\s*")')
_read_value = json.JSONDecoder(strict=False).raw_decode


def outline(payload: bytes) -> dict[str, Any]:
    """The payload's keys. Of `args` it has only the start of a first object, which names an Active Job."""
    end, own_keys = metadata.split(payload[-metadata.LONGEST - _TAIL :])
    tail = split_member(end)[0][-_TAIL:].decode(errors="replace").rstrip()
    if not tail.endswith("}"):
        raise InvalidPayload("the payload is not a JSON object")
    return _first_keys(payload[:HEAD].decode(errors="replace")) | _last_keys(tail) | own_keys


def _first_keys(text: str, at: int = 0, is_payload: bool = True) -> dict[str, Any]:
    """Those of the object at that index, up to the one whose value the text cuts off."""
    found: dict[str, Any] = {}
    while key := _KEY.match(text, at):
        name = key[1][1:-1]
        try:
            found[name], at = _read_value(text, key.end())
        except (ValueError, RecursionError):
            if is_payload and name == "args" and (inner := _LIST_OF_OBJECTS.match(text, key.end())):
                found[name] = [_first_keys(text, inner.end(), is_payload=False)]
            break
    return found


def _last_keys(text: str) -> dict[str, Any]:
    """Only from a comma between the payload's own keys does the rest read as one object."""
    for comma in _NEXT_KEY.finditer(text):
        with suppress(ValueError, RecursionError):
            return dict(json.loads("{" + text[comma.end() :]))
    return {}
