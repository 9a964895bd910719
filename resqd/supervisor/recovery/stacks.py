"""Reads the stack traces that faulthandler dumps, which it can do even from inside native code."""

import re

from resqd.system import is_own_code
from resqd.wire.records import frame_line

_THREAD = re.compile(r"^(?:Current thread|Thread) 0x([0-9a-f]+).*\n((?:  .*\n)*)", re.MULTILINE)
_FRAME = re.compile(r'  File "(.*)", line (\S+) in (.*)')


def backtrace(dumped: str, thread: int) -> list[str]:
    """The job's frames in the latest dump of that thread, innermost first."""
    stacks = {int(ident, 16): frames for ident, frames in _THREAD.findall(dumped)}
    frames = []
    for file, line, function in _FRAME.findall(stacks.get(thread, "")):
        if is_own_code(file) and function in ("call_job", "_run"):
            break
        if not is_own_code(file):
            frames.append(frame_line(file, line, function))
    return frames


def crashed_thread(dumped: str) -> int | None:
    """The thread in which a fatal signal, such as a segfault, struck."""
    found = re.search(r"^Fatal Python error.*?^Current thread 0x(\w+)", dumped, re.MULTILINE | re.DOTALL)
    return int(found[1], 16) if found else None
