"""Works through one batch, keeping the slot true at every step."""

import math
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from resqd.api.definitions import running_job
from resqd.config.settings import Policy
from resqd.errors import InvalidPayload
from resqd.ipc.slots import OUTCOMES, State
from resqd.logs import is_enabled
from resqd.model import ids
from resqd.store.leases import Ending
from resqd.wire.metadata import SUSPECT, Interruption
from resqd.wire.payload import LARGE, Job, decode
from resqd.worker import retrying
from resqd.worker.context import Shared
from resqd.worker.fork_per_job import ForkPerJob
from resqd.worker.plans import Plan
from resqd.worker.plugin_locks import PluginLocks
from resqd.worker.retrying import FailedRun
from resqd.worker.runner import Runner

T = TypeVar("T")


class Performer:
    def __init__(self, shared: Shared, index: int, locks: PluginLocks, forker: ForkPerJob | None) -> None:
        self._shared, self._locks, self._forker = shared, locks, forker
        self._slot, self._id = shared.slot_file.slots[index], shared.lane_ids[index]
        self._verbose = is_enabled("info")
        self._unfinished_lines = shared.capture.unfinished
        self.runner = Runner(self._slot)
        self.met_marked_job = False  # The next batch must be one job, so that it is alone.

    def work(self, number: int, queue: str, payloads: list[bytes]) -> Ending:
        """Any outcome but success ends the batch, and so does its going stale."""
        plans, prefix = self._shared.plans(queue), ids.job_id_prefix(self._id, number)
        perform, samples = self._isolated(self._perform), self._locks.samples
        self.met_marked_job = False
        for position, payload in enumerate(payloads):
            # Reading a large one may exhaust the memory. That must count against it, or it blocks its queue.
            if len(payload) >= LARGE and not self._slot.begin_job(position, math.inf):
                return Ending(position)
            try:
                job = decode(payload, queue, f"{prefix}{position}")
                plan = plans[job.name]
            except InvalidPayload as error:
                job = Job("resqd.InvalidPayload", [], queue, f"{prefix}{position}")
                plan = Plan.failing(error, Policy())
            if mark := job.metadata.mark:
                self.met_marked_job = True
                self._slot.set_state(State.BETWEEN)
                return self._judge(mark, job, plan, payload) if len(payloads) == 1 else Ending(position)
            samples[job.name] = payload
            if ending := perform(position, job, plan, payload):
                return ending
        return Ending(len(payloads))

    def _perform(self, position: int, job: Job, plan: Plan, payload: bytes) -> Ending | None:
        slot = self._slot
        if not slot.begin_job(position, plan.timeout):
            return Ending(position)
        running_job.set(job)
        if (error := self.runner.run(job, plan)) is not None:
            failed_run = FailedRun.raised(error, self._id, monotonic() - slot.started)
            return self._fail(position, job, plan, payload, failed_run)
        duration = slot.succeed(position)
        if self._verbose:
            self._shared.capture.flush(job)
            self._shared.reporter.done(job, duration)
        elif self._unfinished_lines:
            self._shared.capture.flush(job)
        return None

    def _judge(self, mark: Interruption, job: Job, plan: Plan, payload: bytes) -> Ending:
        """Recovery knows no policy, so it leaves a mark. Such a job runs alone, which makes blame exact."""
        if failed_run := retrying.judge_mark(job, mark, plan.policy):
            self._slot.begin_job(0, math.inf)
            return self._isolated(self._fail)(0, job, plan, payload, failed_run)
        perform = partial(self._isolated(self._perform), 0, job, plan, payload)
        if mark.kind != SUSPECT and job.metadata.deaths + 1 < retrying.MOST_DEATHS:
            return perform() or Ending(1)
        with self._shared.claims.alone(self._slot):
            return Ending() if self._shared.claims.is_retiring else perform() or Ending(1)

    def _fail(self, position: int, job: Job, plan: Plan, payload: bytes, failed_run: FailedRun) -> Ending:
        running_job.set(job)
        outcome = retrying.decide(job, payload, plan.policy, failed_run)
        self._slot.hold(outcome.action, outcome.delay, outcome.data, plan.timeout)
        self._slot.count(OUTCOMES.index(outcome.name), failed_run.duration)
        self._shared.capture.flush(job)
        self._shared.reporter.failed_run(job, failed_run, outcome)
        return Ending(position, outcome.action, outcome.delay, [outcome.data])

    def _isolated(self, step: Callable[..., T]) -> Callable[..., T]:
        """A step that runs job code, in a process of its own if the pool wants that."""
        if not (forker := self._forker):
            return step

        def in_child(*args: Any) -> T:
            self.runner = Runner(self._slot)
            return step(*args)

        return lambda *args: forker.call(partial(in_child, *args))
