"""A lane runs one job at a time: it claims a batch, works through it, and reports with its next claim."""

import os
from collections.abc import Callable
from time import monotonic
from typing import TypeVar

from resqd import ids
from resqd.config.settings import Policy
from resqd.errors import InvalidPayload, StoreError
from resqd.jobs import running_job
from resqd.log import is_enabled, log
from resqd.slots import OUTCOMES, State
from resqd.store import leases
from resqd.store.leases import Batch, Ending
from resqd.wire.payload import Job, decode
from resqd.worker import outcomes
from resqd.worker.plans import Plan
from resqd.worker.plugin_locks import PluginLocks
from resqd.worker.runner import Runner
from resqd.worker.shared import Shared

T = TypeVar("T")

_BATCH_SECONDS = 0.005  # Half of the time after which a batch goes stale.
_BATCH_JOBS = 1000
_WEIGHTED_BATCH_JOBS = 12  # Small, so that shares even out quickly.


class _Abandoned(Exception):
    """Redis is away and the process is retiring. The supervisor will settle the lease from the slot."""


class Lane:
    def __init__(self, shared: Shared, index: int) -> None:
        self._shared, self._index = shared, index
        self._gate, self._server = shared.gate, shared.server
        self._slot = shared.slot_file.slots[index]
        self._id = ids.worker_id(os.getpid(), shared.slot_file.path.name, index, shared.pool.queues)
        self._locks = PluginLocks(shared.server)
        self._number = 0
        self._want = 1
        self._most = (
            1 if shared.pool.threads > 1 else _WEIGHTED_BATCH_JOBS if shared.pool.weights else _BATCH_JOBS
        )
        self._verbose = is_enabled("info")
        self.runner = Runner(self._slot)

    def run(self) -> None:
        try:
            if self._gate.await_grant(self._index):
                self._serve()
        except _Abandoned:
            return
        self._slot.set_state(State.CLOSED)
        self._shared.channel.send("lane_closed")

    def _serve(self) -> None:
        self._persist(self._register)
        self._slot.set_state(State.IDLE)
        ending, was_idle = Ending(), True
        while not self._gate.is_retiring:
            self._slot.begin_claim()
            batch = self._claim(ending, was_idle)
            began = self._slot.begin_batch(self._number)
            try_again = self._read_notes(batch)
            if batch.jobs:
                ending, was_idle = self._work(batch), False
                self._take_stock(batch, ending, monotonic() - began)
            else:
                ending, was_idle = Ending(), True
                if not try_again:
                    self._slot.set_state(State.IDLE)
                    self._gate.rest()
        self._slot.begin_claim()
        self._persist(lambda: self._close(ending))

    def _work(self, batch: Batch) -> Ending:
        slot, run, queue, samples = self._slot, self.runner.run, batch.queue, self._locks.samples
        plans, prefix = self._shared.plans(queue), ids.job_id_prefix(self._id, self._number)
        for position, payload in enumerate(batch.jobs):
            try:
                job = decode(payload, queue, f"{prefix}{position}")
                plan = plans[job.name]
            except InvalidPayload as error:
                job = Job("resqd.InvalidPayload", [], queue, f"{prefix}{position}")
                plan = Plan.failing(error, Policy())
            if job.stamp.mark:
                return self._work_marked(batch, position, job, plan)
            if plan.holds_plugin_locks is False:
                samples[plan] = payload
            else:
                self._locks.release(job, plan, payload)
            if not slot.begin_job(position, plan.timeout):
                return Ending(position)
            running_job.set(job)
            if (raised := run(job, plan)) is not None:
                return self._fail(position, job, plan, payload, self._setback(raised))
            duration = slot.succeed(position)
            if self._verbose:
                self._shared.capture.flush(job)
                self._shared.reporter.done(job, duration)
        return Ending(len(batch.jobs))

    def _work_marked(self, batch: Batch, position: int, job: Job, plan: Plan) -> Ending:
        """Recovery knows no policy, so it leaves a mark for the next worker to judge."""
        assert job.stamp.mark
        if len(batch.jobs) > 1:
            self._want = 0  # It must be alone in its batch, so that the blame for another death is exact.
            return Ending(position)
        if setback := outcomes.judge_mark(job, job.stamp.mark, plan.policy):
            running_job.set(job)
            return self._fail(0, job, plan, batch.jobs[0], setback)
        cleared = batch._replace(jobs=[job.stamp._replace(mark=None).apply(batch.jobs[0])])
        if job.stamp.deaths + 1 < outcomes.MOST_DEATHS:
            return self._work(cleared)
        with self._gate.alone(self._slot):  # One more death would fail it.
            return Ending() if self._gate.is_retiring else self._work(cleared)

    def _setback(self, error: BaseException) -> outcomes.Setback:
        return outcomes.Setback.raised(error, self._id, monotonic() - self._slot.started)

    def _fail(self, position: int, job: Job, plan: Plan, payload: bytes, setback: outcomes.Setback) -> Ending:
        outcome = outcomes.decide(job, payload, plan.policy, setback)
        self._slot.hold(outcome.action, outcome.delay, outcome.data, plan.timeout)
        self._slot.count(OUTCOMES.index(outcome.name), setback.duration)
        self._shared.capture.flush(job)
        self._shared.reporter.setback(job, setback, outcome)
        return Ending(position, outcome.action, outcome.delay, [outcome.data])

    def _take_stock(self, batch: Batch, ending: Ending, elapsed: float) -> None:
        """Size the next batch by this one's pace, and see whether the process has done enough."""
        running_job.set(None)
        started = ending.done + bool(ending.action)
        fitting = int(started * _BATCH_SECONDS / elapsed) if self._want else 1
        self._want = max(1, min(fitting, 4 * started if ending.action == "" else started, self._most))
        self._locks.end_batch(batch.queue, batch.jobs[:started])
        self._shared.spend(batch.queue, started)

    def _claim(self, ending: Ending, was_idle: bool) -> Batch:
        want = min(self._want, self._shared.jobs_left) if self._gate.is_open else 0
        self._number += 1

        def claim() -> Batch | None:
            sources, locks = self._shared.menu.sources(), self._locks.names()
            return leases.claim(self._server, self._id, self._number, want, sources, ending, was_idle, locks)

        if (batch := self._persist(claim)) is not None:
            return batch
        log.warning("worker.lease_lost", worker=self._id, dropped_results=ending.done + bool(ending.action))
        self._persist(self._register)
        return Batch([], "", [("queues", "")])

    def _read_notes(self, batch: Batch) -> bool:
        """Returns whether to claim again at once, even if the batch is empty."""
        released, try_again = [], False
        for name, value in batch.notes:
            if name == "more":
                self._shared.bell.ring()
            elif name == "queues":
                self._shared.menu.expire()
                try_again = True
            elif name == "wait":
                self._shared.channel.send("ring_in", seconds=float(value))
            elif name == "unusable":
                self._shared.report_unusable(value)
            else:
                released.append(value)
        self._locks.learn(released)
        return try_again or self._locks.is_behind

    def _register(self) -> None:
        config, spec = self._shared.config, self._shared.spec
        leases.register(self._server, self._id, spec["daemon"], self._number, config.daemon.dead_after)

    def _close(self, ending: Ending) -> None:
        leases.release_plugin_locks(self._server, self._locks.names())
        if not leases.close(self._server, self._id, self._number, ending) and leases.read(
            self._server, self._id
        ):
            raise _Abandoned  # Redis has forgotten claims.

    def _persist(self, action: Callable[[], T]) -> T:
        """Repeat a call until Redis takes it. Each of a lane's calls is safe to repeat."""
        pause = 0.0
        while True:
            try:
                result = action()
            except StoreError as error:
                if pause:  # One dropped connection is not yet trouble.
                    self._shared.channel.send("redis", worker=self._id, error=str(error))
                    if self._gate.is_retiring:
                        raise _Abandoned from None
                self._gate.pause(pause)
                pause = min(2 * pause + 0.02, 0.5)
            else:
                if pause:
                    self._shared.channel.send("redis", worker=self._id, error=None)
                return result
