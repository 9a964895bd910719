"""Tells whether interrupted async jobs may have left work running, which must end with their process."""

import sys
import threading
from collections.abc import Iterable
from traceback import walk_stack

from resqd.model.job import Job
from resqd.system import offspring
from resqd.worker.event_loop import has_work_left

_WAITING_ROOMS = {"threading", "queue", "selectors", "concurrent.futures.thread"}


def may_remain(jobs: Iterable[Job], started: float) -> bool:
    """It errs towards yes, since a thread or a subprocess does not say which job it works for."""
    return any(map(has_work_left, jobs)) or _is_any_thread_at_work() or offspring.any_started_since(started)


def _is_any_thread_at_work() -> bool:
    frames = sys._current_frames()
    for thread in threading.enumerate():
        # The calls in the loop's default executor are counted by job.
        is_known = thread is threading.main_thread() or thread.name.startswith(("resqd ", "asyncio_"))
        if not is_known and (top := frames.get(thread.ident or 0)):
            stack = [(frame.f_globals.get("__name__"), frame.f_code.co_name) for frame, _ in walk_stack(top)]
            if stack[0][0] not in _WAITING_ROOMS or ("concurrent.futures.thread", "run") in stack:
                return True
    return False
