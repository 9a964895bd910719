"""A worker with one lane: it claims a batch, works through it, and reports with its next claim.

Jobs run on the main thread, where a signal can interrupt a blocking call.
"""

import asyncio
import math
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any, TypeVar

from resqd.ipc.slots import STALE_AFTER, Slot, State
from resqd.model import ids
from resqd.model.job import Job, running_job
from resqd.model.metadata import Interruption
from resqd.store.leases import Exchange, Lane, Report
from resqd.wire.payload import LARGE
from resqd.worker import retrying
from resqd.worker.claimer import Claimer
from resqd.worker.context import Context
from resqd.worker.endings import Endings
from resqd.worker.fork_per_job import ForkPerJob
from resqd.worker.plans import Plan
from resqd.worker.retrying import FailedRun
from resqd.worker.runner import Runner

T = TypeVar("T")

_LANE = "0"
_BATCH_SECONDS = STALE_AFTER * 3 / 4
_BATCH_JOBS = 1000
_WEIGHTED_BATCH_JOBS = 12  # Small, so that shares even out quickly.


class SerialWorker:
    def __init__(self, context: Context) -> None:
        self._context, self._control = context, context.control
        self._slot = context.slot_file.slot(0)
        self._claimer = Claimer(context, self._held, is_working=lambda: False)
        self._endings = Endings(context)
        self._runner = Runner(context.control)
        self._report: Report | None = None  # Of the last batch, until Redis has it.
        self._size = 0  # Of the last batch.
        self._want = 1
        self._most = _WEIGHTED_BATCH_JOBS if context.pool.weights else _BATCH_JOBS
        self.forker: ForkPerJob | None = None
        self._slot.thread, context.slot_file.lanes_used = self._runner.thread, 1
        self._control.on_retire = self._slot.end_batch_early

    def serve(self) -> None:
        """Until the process retires."""
        slot, claimer, control = self._slot, self._claimer, self._control
        claimer.register()
        was_idle = True
        while not control.is_retiring:
            slot.begin_claim()
            want = min(self._want, claimer.jobs_left) if control.is_open else 0
            jobs = claimer.claim(self._exchange(want, was_idle))
            began, self._report, was_idle = slot.begin_batch(claimer.number), None, not jobs
            if jobs:
                self._work(*jobs[0], began)
            elif not (want and claimer.may_be_more):
                self._rest()
        slot.begin_claim()
        claimer.close(self._reports())

    def interrupt_overdue(self) -> None:
        self._runner.interrupt_if_due()

    def tasks(self) -> Iterator[tuple[Slot, "asyncio.Task[Any]"]]:
        if task := self._runner.task:
            yield self._slot, task

    def _exchange(self, want: int, look_for_more: bool) -> Exchange:
        lanes = [_LANE] if want else []
        if self._report and self._report.done == self._size:
            return Exchange([_LANE], [], lanes, want, look_for_more, done_size=self._size)
        return Exchange([], self._reports(), lanes, want, look_for_more)

    def _reports(self) -> list[Report]:
        return [self._report] if self._report else []

    def _held(self) -> dict[Lane, int]:
        return {_LANE: self._slot.cursor.batch} if self._report else {}

    def _rest(self) -> None:
        self._slot.set_state(State.IDLE)
        while not (self._control.is_retiring or self._control.sleep(self._control.is_open)):
            pass
        self._want = 1  # What it knew of the pace is old, and other workers may be free.

    def _work(self, queue: str, payloads: list[bytes], began: float) -> None:
        """Run a batch, and size the next by this one's pace."""
        samples: dict[str, bytes] = {}
        self._size = len(payloads)
        self._report, growth = self._run_batch(queue, payloads, samples)
        running_job.set(None)
        started = self._report.done + bool(self._report.outcome)
        fitting = int(started * _BATCH_SECONDS / (monotonic() - began))
        self._want = max(1, min(fitting, growth * started, self._most))
        self._claimer.spend(queue, started, samples)
        self._claimer.check_memory()

    def _run_batch(self, queue: str, payloads: list[bytes], samples: dict[str, bytes]) -> tuple[Report, int]:
        """Any outcome but success ends it, as does going stale. Also says how much the next may grow."""
        read, perform = self._context.plans.for_queue(queue).read, self._isolated(self._perform)
        prefix = ids.job_id(self._context.slot_file.path.name, 0, self._claimer.number)
        for position, payload in enumerate(payloads):
            # Reading a large one may exhaust the memory. That must count against it, or it blocks its queue.
            if len(payload) >= LARGE and not self._slot.begin_job(position, math.inf):
                return Report(_LANE, position), 4
            job, plan = read(payload, f"{prefix}{position}")
            if interruption := job.metadata.interruption:
                # Such a job gets a batch of its own, so that recovery can tell it from the others.
                self._slot.set_state(State.BETWEEN)
                is_alone = len(payloads) == 1
                return self._judge(interruption, job, plan, payload) if is_alone else Report(
                    _LANE, position
                ), 0
            samples[job.name] = payload
            if report := perform(position, job, plan, payload):
                return report, 1 if report.outcome else 4
        return Report(_LANE, len(payloads)), 4

    def _perform(self, position: int, job: Job, plan: Plan, payload: bytes) -> Report | None:
        slot = self._slot
        if not slot.begin_job(position, plan.timeout):
            return Report(_LANE, position)
        running_job.set(job)
        if (error := self._runner.run(job, plan, slot)) is not None:
            return self._fail(position, job, plan, payload, self._endings.failed_run(slot, error))
        self._endings.succeed(slot, position, job)
        return None

    def _judge(self, interruption: Interruption, job: Job, plan: Plan, payload: bytes) -> Report:
        if run := retrying.judge(job, interruption, plan.policy):
            self._slot.begin_job(0, math.inf)
            return self._isolated(self._fail)(0, job, plan, payload, run)
        return self._isolated(self._perform)(0, job, plan, payload) or Report(_LANE, 1)

    def _fail(self, position: int, job: Job, plan: Plan, payload: bytes, run: FailedRun) -> Report:
        running_job.set(job)
        outcome = self._endings.fail(self._slot, job, plan, payload, run)
        self._endings.run_hooks(self._slot, job, plan, run, outcome)
        return Report(_LANE, position, outcome)

    def _isolated(self, step: Callable[..., T]) -> Callable[..., T]:
        """A step that runs job code, in a process of its own if the pool wants that."""
        if not (forker := self.forker):
            return step

        def in_child(*args: Any) -> T:
            self._runner = Runner(self._control)
            return step(*args)

        return lambda *args: forker.call(lambda: in_child(*args))
