"""Runs jobs on one thread, and interrupts the one whose time is up."""

import asyncio
import ctypes
import os
import threading
from collections.abc import Awaitable
from time import monotonic
from typing import Any

from resqd.errors import Cancelled, Timeout
from resqd.ipc.slots import Slot, State
from resqd.model.job import Job
from resqd.model.units import format_duration
from resqd.worker import event_loop, leftovers
from resqd.worker.calling import Caller, call_job
from resqd.worker.claim_control import ClaimControl
from resqd.worker.event_loop import Awaited
from resqd.worker.plans import Plan


def due_interruption(slot: Slot) -> BaseException | None:
    """What to raise in a lane's job, if anything."""
    if slot.state != State.RUNNING:
        return None
    if slot.is_cancelled:
        return Cancelled("cancelled by an operator")
    if monotonic() >= slot.deadline:
        return Timeout(f"timed out after {format_duration(slot.deadline - slot.started)}")
    return None


class Runner(Caller):
    """Create it on its thread."""

    def __init__(self, control: ClaimControl) -> None:
        self._control = control
        self._pid = os.getpid()
        self.thread = threading.get_ident()
        self.interruption = None
        self._slot: Slot | None = None  # Only while this is set may an exception be raised in the thread.
        self._awaited: Awaited | None = None
        self._is_interrupting = False
        self._guard = threading.Lock()

    @property
    def task(self) -> "asyncio.Task[Any] | None":
        awaited = self._awaited
        return awaited.task if awaited else None

    def run(self, job: Job, plan: Plan, slot: Slot) -> BaseException | None:
        """Returns what the job raised, if anything."""
        try:
            try:
                self._slot = slot
                call_job(job, plan, self)
            finally:
                self._slot = None
                if self._is_interrupting:
                    self._drop_late_interruption()
        except BaseException as error:
            self._slot = None
            if os.getpid() != self._pid:
                code = error.code if isinstance(error, SystemExit) else 1
                os._exit(code or 0 if isinstance(code, int | None) else 1)
            if type(error) is type(self.interruption) and not error.args and self.interruption:
                error.args = self.interruption.args  # Only a class can be thrown into another thread.
            return error
        finally:
            if self.interruption:
                self._after_interruption(job, slot)
        if os.getpid() != self._pid:
            os._exit(0)  # The job forked, and its child must not go on as a second worker.
        return None

    def wait(self, awaitable: Awaitable[object]) -> object:
        slot, self._awaited = self._slot, Awaited(awaitable)
        assert slot
        slot.thread = self._awaited.thread
        try:
            return self._awaited.wait()
        except BaseException as error:
            raised = event_loop.as_raised(error, self.interruption)
        finally:
            self._awaited, slot.thread = None, self.thread
        raise raised

    def interrupt_if_due(self) -> None:
        """Called by a signal handler, so on the main thread, which may also be the job's."""
        if self.thread == threading.get_ident():
            if self._begin_interruption():
                raise self.interruption  # type: ignore[misc]
        elif self._guard.acquire(blocking=False):
            try:
                self._is_interrupting = True
                if self._begin_interruption():
                    _raise_in(self.thread, type(self.interruption))
            finally:
                self._guard.release()

    def _begin_interruption(self) -> bool:
        """Returns whether the exception has yet to be raised in the job's thread."""
        slot, awaited = self._slot, self._awaited
        if not slot or self.interruption or not (interruption := due_interruption(slot)):
            return False
        if awaited and not awaited.task:
            return False  # Another job has blocked the loop, and the supervisor will find out which.
        self.interruption = interruption
        if awaited and awaited.task:
            if event_loop.cancel(awaited.task, slot.admit_fault):
                self._control.retire_with_leftovers("an async job blocked the event loop")
            return False
        slot.admit_fault()
        self._control.retire_with_leftovers("a job was interrupted")
        return True

    def _after_interruption(self, job: Job, slot: Slot) -> None:
        self.interruption = None
        if not self._control.has_leftovers and leftovers.may_remain([job], slot.started):
            self._control.retire_with_leftovers("an interrupted job left work running")

    def _drop_late_interruption(self) -> None:
        with self._guard:
            self._is_interrupting = False
            _raise_in(self.thread, None)


def _raise_in(thread: int, kind: type | None) -> None:
    """It takes effect when the thread next runs Python code. None withdraws it."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), kind and ctypes.py_object(kind))
