"""Lets the supervisor see where a job is: on a signal, all stacks go to the end of the slot file."""

import faulthandler
import signal
import sys
from contextlib import suppress
from traceback import walk_stack
from typing import IO

from resqd import ipc

_FAULTHANDLER_THREADS = 100  # It works while native code holds the GIL, but dumps no more threads than this.


def install(file: IO[bytes]) -> None:
    faulthandler.enable(file)
    signal.signal(ipc.DUMP_STACKS, lambda *_: _dump_many(file))
    faulthandler.register(ipc.DUMP_STACKS, file, chain=True)


def _dump_many(file: IO[bytes]) -> None:
    if len(frames := sys._current_frames()) < _FAULTHANDLER_THREADS:
        return
    lines = []
    for thread, top in frames.items():
        lines.append(f"Thread {thread:#x}\n")
        for frame, line in walk_stack(top):
            lines.append(f'  File "{frame.f_code.co_filename}", line {line} in {frame.f_code.co_name}\n')
    with suppress(OSError):
        file.write("".join(lines).encode(errors="replace"))
