"""Runs many jobs at once: coroutines as tasks on the event loop, and plain functions on threads."""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context as Variables
from contextvars import copy_context
from queue import SimpleQueue

from resqd.ipc.slots import Slot, State
from resqd.ipc.wake_pipe import WakePipe
from resqd.logs.tracebacks import report
from resqd.model.job import Job, running_job
from resqd.model.outcome import Outcome
from resqd.store.leases import Lane, Report
from resqd.worker import event_loop
from resqd.worker.calling import Caller, call_async_job
from resqd.worker.context import Context
from resqd.worker.endings import Endings
from resqd.worker.plans import Plan
from resqd.worker.retrying import FailedRun
from resqd.worker.runner import Runner, due_interruption

_HOOK_THREADS = 32  # For the failure hooks of jobs that have no thread of their own.
_LOOP_PATIENCE = 5.0


class Run(Caller):
    """One job in one lane, from its claim until Redis knows how it ended."""

    __slots__ = (
        "interruption",
        "job",
        "lane",
        "number",
        "payload",
        "plan",
        "report",
        "runner",
        "slot",
        "task",
    )

    def __init__(self, lane: Lane, slot: Slot, number: int, job: Job, plan: Plan, payload: bytes) -> None:
        self.lane, self.slot, self.number = lane, slot, number
        self.job, self.plan, self.payload = job, plan, payload
        self.report: Report | None = None  # Unless it succeeds.
        self.task: asyncio.Task[None] | None = None
        self.runner: Runner | None = None
        self.interruption = None


class Runs:
    def __init__(self, context: Context) -> None:
        self._context, self._endings = context, Endings(context)
        self._for_threads: SimpleQueue[Run | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._idle_threads: deque[None] = deque()  # A count that threads can change without a lock.
        self._hooks = ThreadPoolExecutor(_HOOK_THREADS, "resqd hooks")
        self._loop_thread = 0
        self._handed_over_at = math.inf  # When the loop was given runs that it has yet to look at.
        self.ended: deque[Run] = deque()
        self.wake_pipe = WakePipe.create()
        self.is_awaited = False  # Whether the claimer sleeps until a run has ended.
        self.is_broken = False

    def start(self, runs: list[Run]) -> None:
        for run in runs:
            if run.plan.needs_thread:
                self._start_on_thread(run)
        if on_loop := [run for run in runs if not run.plan.needs_thread]:
            loop, self._loop_thread = event_loop.shared_loop()
            self._handed_over_at = min(self._handed_over_at, time.monotonic())
            loop.call_soon_threadsafe(self._start_tasks, loop, on_loop)

    def is_loop_stuck(self, runs: Iterable[Run]) -> bool:
        """Whether the loop starts no job, and has none whose timeout would put an end to that."""
        return time.monotonic() > self._handed_over_at + _LOOP_PATIENCE and not any(
            run.slot.state == State.RUNNING and run.slot.thread == self._loop_thread for run in runs
        )

    def fail_unstarted(self, run: Run, failed: FailedRun) -> None:
        """For a job whose last run was cut short in a way that counts as a failure."""
        run.slot.begin_only_job(run.number, math.inf, 0)
        variables = Variables()
        variables.run(running_job.set, run.job)
        variables.run(self._fail_without_thread, run, failed)

    def interrupt_if_due(self, run: Run) -> None:
        """Called by a signal handler."""
        if runner := run.runner:
            runner.interrupt_if_due()
        elif (task := run.task) and not run.interruption and (interruption := due_interruption(run.slot)):
            run.interruption = interruption
            if event_loop.cancel(task, run.slot.admit_fault):
                self._context.control.retire_with_leftovers("an async job blocked the event loop")

    def close(self) -> None:
        for _ in self._threads:
            self._for_threads.put(None)
        for thread in self._threads:
            thread.join()
        self._hooks.shutdown()

    def _start_tasks(self, loop: asyncio.AbstractEventLoop, runs: list[Run]) -> None:
        start, self._handed_over_at = event_loop.task_starter(loop), math.inf
        for run in runs:
            run.task = start(self._run_async(run))
        loop.call_soon(self._start_again_if_cancelled, loop, runs)

    def _start_again_if_cancelled(self, loop: asyncio.AbstractEventLoop, runs: list[Run]) -> None:
        """A job that cancels all tasks also hits those that have not begun, which would then never end."""
        if cancelled := [run for run in runs if run.task and run.task.cancelled() and not run.report]:
            self._start_tasks(loop, cancelled)

    async def _run_async(self, run: Run) -> None:
        slot, job = run.slot, run.job
        slot.begin_only_job(run.number, run.plan.timeout, self._loop_thread)
        running_job.set(job)
        try:
            try:
                await call_async_job(job, run.plan, run)
            except BaseException as error:
                self._fail_without_thread(run, self._endings.failed_run(slot, error))
            else:
                self._endings.succeed(slot, 0, job)
                self._end(run)
        except BaseException as error:
            self._break(run, error)

    def _start_on_thread(self, run: Run) -> None:
        self._for_threads.put(run)
        if self._idle_threads:
            self._idle_threads.pop()
            return
        thread = threading.Thread(target=self._serve_on_thread, name=f"resqd {len(self._threads)}")
        try:
            thread.start()
            self._threads.append(thread)
        except RuntimeError:  # The system allows no more, so the job waits for one of the others.
            if not self._threads:
                raise

    def _serve_on_thread(self) -> None:
        runner, endings = Runner(self._context.control), self._endings
        while run := self._for_threads.get():
            slot, job, plan, run.runner = run.slot, run.job, run.plan, runner
            try:
                slot.begin_only_job(run.number, plan.timeout, runner.thread)
                running_job.set(job)
                if (error := runner.run(job, plan, slot)) is None:
                    endings.succeed(slot, 0, job)
                else:
                    failed = endings.failed_run(slot, error)
                    endings.run_hooks(slot, job, plan, failed, self._fail(run, failed))
                running_job.set(None)
                self._idle_threads.append(None)
                self._end(run)
            except BaseException as error:
                self._break(run, error)

    def _fail(self, run: Run, failed: FailedRun) -> Outcome:
        outcome = self._endings.fail(run.slot, run.job, run.plan, run.payload, failed)
        run.report = Report(run.lane, 0, outcome)
        return outcome

    def _fail_without_thread(self, run: Run, failed: FailedRun) -> None:
        outcome = self._fail(run, failed)

        def run_hooks() -> None:
            run.slot.thread = threading.get_ident()
            self._endings.run_hooks(run.slot, run.job, run.plan, failed, outcome)
            self._end(run)

        if self._endings.has_hooks(outcome):
            self._hooks.submit(copy_context().run, run_hooks)
        else:
            self._end(run)

    def _end(self, run: Run) -> None:
        run.runner = run.task = None
        if run.report:
            run.slot.set_state(State.ENDED)
        self.ended.append(run)
        if self.is_awaited:
            self.is_awaited = False
            self.wake_pipe.wake()

    def _break(self, run: Run, error: BaseException) -> None:
        """A job has broken something that resqd needs. The supervisor settles the lease from the slots."""
        self.is_broken = True
        report(self._context.channel, error)
        self._context.control.retire("broken")
        self._end(run)
