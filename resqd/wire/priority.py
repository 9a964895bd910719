"""resque-prioritize's markers: `Name{{priority}:10}` in the class, `{{uuid}:...}` after the JSON."""

import os
import re
import threading
import time
from collections.abc import Sequence

_PRIORITY = re.compile(r"(.+)\{\{priority\}:([+-]?\d{1,18}(?:\.\d+)?)\}", re.DOTALL)
_UUID = re.compile(rb"\{\{uuid\}:[\w-]*\}\Z")

_clock = threading.Lock()
_last_tick = 0


def with_priority(name: str, priority: int) -> str:
    return f"{name}{{{{priority}}:{priority}}}"


def split_class(name: str) -> tuple[str, float | None]:
    if not (match := _PRIORITY.fullmatch(name)):
        return name, None
    return match[1], float(match[2]) if "." in match[2] else int(match[2])


def split_member(member: bytes) -> tuple[bytes, bytes]:
    """The JSON, and the uuid marker after it if there is one."""
    match = _UUID.search(member, max(0, len(member) - 100))
    return (member[: match.start()], match[0]) if match else (member, b"")


def members(payloads: Sequence[bytes]) -> list[bytes]:
    """Payloads as sorted-set members that leave in this order when their priorities tie.

    Redis gives out the greatest member of a tie first, so each starts with a key that falls with time.
    """
    global _last_tick
    with _clock:
        first = max(_last_tick + 1, time.time_ns())
        _last_tick = first + len(payloads)
    noise = os.urandom(10).hex().encode()
    uuid = b"%s-%s-4%s-8%s-" % (noise[:8], noise[8:12], noise[12:15], noise[15:18])
    return [
        b'{"order":"%016x",%s{{uuid}:%s%012x}' % (2**64 - tick, payload[1:], uuid, tick % 2**48)
        for tick, payload in enumerate(payloads, first)
    ]
