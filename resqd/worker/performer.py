"""Works through one batch, keeping the slot true at every step."""

import math
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from resqd import ids
from resqd.config.settings import Policy
from resqd.errors import InvalidPayload
from resqd.jobs import running_job
from resqd.log import is_enabled
from resqd.slots import OUTCOMES, State
from resqd.store.leases import Ending
from resqd.wire.payload import LARGE, Job, decode
from resqd.wire.stamp import SUSPECT, Mark
from resqd.worker import outcomes
from resqd.worker.fork_per_job import ForkPerJob
from resqd.worker.outcomes import Setback
from resqd.worker.plans import Plan
from resqd.worker.plugin_locks import PluginLocks
from resqd.worker.runner import Runner
from resqd.worker.shared import Shared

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
            if mark := job.stamp.mark:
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
            setback = Setback.raised(error, self._id, monotonic() - slot.started)
            return self._fail(position, job, plan, payload, setback)
        duration = slot.succeed(position)
        if self._verbose:
            self._shared.capture.flush(job)
            self._shared.reporter.done(job, duration)
        elif self._unfinished_lines:
            self._shared.capture.flush(job)
        return None

    def _judge(self, mark: Mark, job: Job, plan: Plan, payload: bytes) -> Ending:
        """Recovery knows no policy, so it leaves a mark. Such a job runs alone, which makes blame exact."""
        if setback := outcomes.judge_mark(job, mark, plan.policy):
            self._slot.begin_job(0, math.inf)
            return self._isolated(self._fail)(0, job, plan, payload, setback)
        perform = partial(self._isolated(self._perform), 0, job, plan, payload)
        if mark.kind != SUSPECT and job.stamp.deaths + 1 < outcomes.MOST_DEATHS:
            return perform() or Ending(1)
        with self._shared.gate.alone(self._slot):
            return Ending() if self._shared.gate.is_retiring else perform() or Ending(1)

    def _fail(self, position: int, job: Job, plan: Plan, payload: bytes, setback: Setback) -> Ending:
        running_job.set(job)
        outcome = outcomes.decide(job, payload, plan.policy, setback)
        self._slot.hold(outcome.action, outcome.delay, outcome.data, plan.timeout)
        self._slot.count(OUTCOMES.index(outcome.name), setback.duration)
        self._shared.capture.flush(job)
        self._shared.reporter.setback(job, setback, outcome)
        return Ending(position, outcome.action, outcome.delay, [outcome.data])

    def _isolated(self, step: Callable[..., T]) -> Callable[..., T]:
        """A step that runs job code, in a process of its own if the pool wants that."""
        if not (forker := self._forker):
            return step

        def in_child(*args: Any) -> T:
            self.runner = Runner(self._slot)
            return step(*args)

        return lambda *args: forker.call(partial(in_child, *args))
