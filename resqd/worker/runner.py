"""Calls a job's code through the middleware, and interrupts it when its time is up."""

import ctypes
import os
import threading
from collections.abc import Awaitable
from functools import partial
from time import monotonic

from resqd.api.definitions import Declared
from resqd.errors import Cancelled, Timeout
from resqd.ipc.slots import Slot
from resqd.model.units import format_duration
from resqd.wire.payload import Job
from resqd.worker.event_loop import Awaited
from resqd.worker.plans import Plan
from resqd.worker.results import Wait, finish, refuse_unfinished

_middleware = Declared.middleware


def call_job(job: Job, plan: Plan, wait: Wait, depth: int = 0) -> object:
    """Call the middleware from `depth` inwards, and at the centre the job."""
    if depth < len(_middleware):
        result = _middleware[depth](job, partial(call_job, job, plan, wait, depth + 1))
        return None if result is None else refuse_unfinished(result)
    if job.kwargs:
        result = plan.function(*job.args, **job.kwargs)
    elif plan.shape and job.args:
        args, kwargs = plan.shape.unpack(job.args)
        result = plan.function(*args, **kwargs)
    else:
        result = plan.function(*job.args)
    return None if result is None else finish(result, wait)


class Runner:
    """One for each lane, created on the lane's thread."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot
        self._pid = os.getpid()
        self._thread = slot.thread = threading.get_ident()
        self._wait = self._await  # Bound once, not for each job.
        self._in_job = False  # Only then may an exception be raised in the thread.
        self._awaited: Awaited | None = None
        self._interruption: BaseException | None = None
        self._is_interrupting = False
        self._guard = threading.Lock()

    def run(self, job: Job, plan: Plan) -> BaseException | None:
        """Returns what the job raised, if anything."""
        try:
            try:
                self._in_job = True
                call_job(job, plan, self._wait)
            finally:
                self._in_job = False
                if self._is_interrupting:
                    self._drop_late_interruption()
        except BaseException as error:
            self._in_job = False
            if os.getpid() != self._pid:
                code = error.code if isinstance(error, SystemExit) else 1
                os._exit(code or 0 if isinstance(code, int | None) else 1)
            if type(error) is type(self._interruption) and not error.args and self._interruption:
                error.args = self._interruption.args  # Only a class can be thrown into another thread.
            return error
        if os.getpid() != self._pid:
            os._exit(0)  # The job forked, and its child must not go on as a second worker.
        return None

    def _await(self, awaitable: Awaitable[object]) -> object:
        self._awaited = Awaited(awaitable)
        self._slot.thread = self._awaited.thread
        try:
            return self._awaited.wait()
        finally:
            self._awaited, self._slot.thread = None, self._thread

    def interrupt_if_due(self) -> None:
        """Called by a signal handler, so on the main thread, which may also be the job's."""
        if self._thread == threading.get_ident():
            if self._begin_interruption():
                raise self._interruption  # type: ignore[misc]
        elif self._guard.acquire(blocking=False):
            try:
                self._is_interrupting = True
                if self._begin_interruption():
                    _raise_in(self._thread, type(self._interruption))
            finally:
                self._guard.release()

    def _begin_interruption(self) -> bool:
        """Returns whether the exception has yet to be raised in the lane's thread."""
        slot = self._slot
        if not self._in_job or self._interruption:
            return False
        if slot.is_cancelled:
            self._interruption = Cancelled("cancelled by an operator")
        elif monotonic() >= slot.deadline:
            self._interruption = Timeout(f"timed out after {format_duration(slot.deadline - slot.started)}")
        else:
            return False
        if awaited := self._awaited:
            awaited.interrupt(self._interruption, slot.admit_fault)
        else:
            slot.admit_fault()
        return not awaited

    def _drop_late_interruption(self) -> None:
        with self._guard:
            self._is_interrupting = False
            _raise_in(self._thread, None)


def _raise_in(thread: int, kind: type | None) -> None:
    """It takes effect when the thread next runs Python code. None withdraws it."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), kind and ctypes.py_object(kind))
