"""Reads what names a large payload, without its arguments. Parsing those would take far more memory."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from resqd.errors import InvalidPayload
from resqd.wire import activejob, metadata
from resqd.wire.priority import split_member

HEAD, TAIL = 4096, metadata.LONGEST + 4096  # lua/lib/abridge.lua keeps at least this much of each end.

_PAYLOAD_KEYS = {"class", "id", "queue", metadata.CORE, metadata.EXTRA}
_ACTIVE_JOB_KEYS = {"job_class", "job_id"}

_KEY = re.compile(rb'\s*("(?:[^"\\]|\\.){0,100}")\s*:')
_TOKEN = re.compile(rb'"[^"]*"?|[][{},]')
_NESTED_TOKEN = re.compile(rb'(?:[^][{}"]+|"[^"]*"?){1,1000}|.')  # Within a value, only brackets matter.
_MIRRORED = bytes.maketrans(b"[]{}", b"][}{")


def outline(payload: bytes, needed: Collection[str] = ("class",)) -> dict[str, Any]:
    """The keys that say which job this is. Raises InvalidPayload.

    They are nearly always at its ends. The middle is searched only for a `needed` key, since that is slow.
    """
    end = split_member(payload[-TAIL:])[0].rstrip()
    if not payload[:HEAD].lstrip().startswith(b"{") or not end.endswith(b"}"):
        raise InvalidPayload("the payload is not a JSON object")
    try:
        found = _read_payload(payload[:HEAD], end)
        may_be_hidden = any(key not in found and b'"%s"' % key.encode() in payload for key in needed)
        # An abridged payload has a zero byte where its middle was, and JSON never has one.
        return _read_payload(payload, end) if may_be_hidden and b"\0" not in payload else found
    except (ValueError, RecursionError) as error:
        raise InvalidPayload(f"the payload is not valid JSON: {error}") from None


def _read_payload(start: bytes, end: bytes) -> dict[str, Any]:
    found, args_start, args_end = _read_object(start, end, _PAYLOAD_KEYS)
    if str(found.get("class")).startswith(activejob.WRAPPER):  # Its name and id are in its one argument.
        inner = args_start.lstrip().removeprefix(b"["), args_end.rstrip().removesuffix(b"]")
        found["args"] = [_read_object(*inner, _ACTIVE_JOB_KEYS)[0]]
    return found


def _read_object(start: bytes, end: bytes, wanted: set[str]) -> tuple[dict[str, Any], bytes, bytes]:
    """The wanted keys of an object of which both ends are known, and both ends of its `args`."""
    found, args_start, args_end = {}, b"", b""
    for text, is_backwards in ((start, False), (end, True)):
        members = _members(text, is_backwards)
        # In the order of the text, so that the last of a repeated key counts, as it does for the parser.
        for member, is_whole in reversed(list(members)) if is_backwards else members:
            if is_backwards and not is_whole:  # Its key is cut off, so it is taken for `args`.
                args_end = args_end or member
            elif key := _KEY.match(member):
                name, value = json.loads(key[1].decode()), member[key.end() : key.end() + TAIL]
                if name == "args":
                    args_start, args_end = value, member[key.end() :][-TAIL:] if is_whole else b""
                elif name in wanted and is_whole and len(value) < TAIL:
                    found[name] = json.loads(value.decode())
    return found, args_start, args_end


def _members(text: bytes, is_backwards: bool) -> Iterator[tuple[bytes, bool]]:
    """Each `"key": value` of the object that the text starts with, or ends with, and whether it is whole."""
    # Without its escapes, a string is the same from either end. The length stays, so positions do too.
    plain = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    plain = plain[::-1].translate(_MIRRORED) if is_backwards else plain

    def between(first: int, last: int) -> bytes:
        return text[len(text) - last : len(text) - first] if is_backwards else text[first:last]

    depth = at = begun = 0
    while token := (_TOKEN if depth < 2 else _NESTED_TOKEN).search(plain, at):
        char, at = plain[token.start()], token.end()
        depth += (char in b"[{") - (char in b"]}")
        if depth < 1 or (depth == 1 and char in b"{,"):
            if begun:
                yield between(begun, token.start()), True
            if depth < 1:
                return
            begun = at
    yield between(begun, len(text)), False
