"""Lets the supervisor see where a job is: on a signal, all stacks go to the end of the slot file."""

import asyncio
import faulthandler
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from traceback import walk_stack
from types import FrameType
from typing import IO, Any

from resqd import ipc
from resqd.ipc.slots import Slot

_FAULTHANDLER_THREADS = 100  # It works while native code holds the GIL, but dumps no more threads than this.


Tasks = Callable[[], Iterator[tuple[Slot, "asyncio.Task[Any]"]]]


def install(file: IO[bytes], tasks: Tasks) -> None:
    faulthandler.enable(file)
    signal.signal(ipc.DUMP_STACKS, lambda *_: _dump(file, tasks))
    faulthandler.register(ipc.DUMP_STACKS, file, chain=True)


def _dump(file: IO[bytes], tasks: Tasks) -> None:
    """Add what faulthandler leaves out, in its format."""
    lines = []
    if len(frames := sys._current_frames()) >= _FAULTHANDLER_THREADS:
        for thread, top in frames.items():
            lines += [f"Thread {thread:#x}\n", *(_line(frame) for frame, _ in walk_stack(top))]
    for slot, task in tasks():
        # The frames of a task that blocks the loop are those of the loop's thread.
        if slot.wants_stack and asyncio.current_task(task.get_loop()) is not task:
            lines += [f"Lane {slot.lane}\n", *map(_line, reversed(list(_awaiting(task.get_coro()))))]
    with suppress(OSError):
        file.write("".join(lines).encode(errors="replace"))


def _awaiting(coroutine: object) -> Iterator[FrameType]:
    """The frames of a suspended coroutine and of all that it awaits, the outermost first."""
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        yield frame
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)


def _line(frame: FrameType) -> str:
    return f'  File "{frame.f_code.co_filename}", line {frame.f_lineno} in {frame.f_code.co_name}\n'
