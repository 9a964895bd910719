"""Reads the stack traces that faulthandler dumps, which it can do even from inside native code."""

import re

from resqd.system import is_own_code
from resqd.wire.records import frame_line

_THREAD = re.compile(r"^(?:Current thread|Thread) 0x([0-9a-f]+).*\n((?:  .*\n)*)", re.MULTILINE)
_LANE = re.compile(r"^Lane (\d+)\n((?:  .*\n)*)", re.MULTILINE)
_FRAME = re.compile(r'  File "(.*)", line (\S+) in (.*)')
_CRASH = re.compile(r"^Fatal Python error.*?^Current thread 0x(\w+)", re.MULTILINE | re.DOTALL)
_OUTSIDE_THE_JOB = ("run", "_run", "_run_async")  # resqd's functions that call a job.


class Dump:
    def __init__(self, text: str) -> None:
        self._threads = {int(ident, 16): frames for ident, frames in _THREAD.findall(text)}
        self._lanes = {int(lane): frames for lane, frames in _LANE.findall(text)}  # Those with async jobs.
        crash = _CRASH.search(text)
        self.crashed_thread = int(crash[1], 16) if crash else None  # Where a segfault or the like struck.

    def backtrace(self, thread: int, lane: int) -> list[str]:
        """A job's frames, the innermost first."""
        frames = []
        for file, line, function in _FRAME.findall(self._lanes.get(lane) or self._threads.get(thread, "")):
            if not is_own_code(file):
                frames.append(frame_line(file, line, function))
            elif function in _OUTSIDE_THE_JOB:
                break
        return frames
