"""A lane runs one job at a time: it claims a batch, works through it, and reports with its next claim."""

import time
from collections.abc import Callable
from typing import TypeVar

from resqd.api.definitions import running_job
from resqd.errors import StoreError
from resqd.ipc.slots import STALE_AFTER, State
from resqd.logs import log
from resqd.store import leases, plugin_locks
from resqd.store.leases import Batch, Ending
from resqd.worker.context import Shared
from resqd.worker.fork_per_job import ForkPerJob
from resqd.worker.performer import Performer
from resqd.worker.plugin_locks import PluginLocks

T = TypeVar("T")

_BATCH_SECONDS = STALE_AFTER * 3 / 4
_BATCH_JOBS = 1000
_WEIGHTED_BATCH_JOBS = 12  # Small, so that shares even out quickly.


class _Abandoned(Exception):
    """Redis is away and the process is retiring. The supervisor will settle the lease from the slot."""


class Lane:
    def __init__(self, shared: Shared, index: int, forker: ForkPerJob | None) -> None:
        self._shared = shared
        self._claims, self._server = shared.claims, shared.server
        self._slot = shared.slot_file.slots[index]
        self._id = shared.lane_ids[index]
        self._locks = PluginLocks(shared.server)
        self._number = 0
        self._want = 1
        self._most = (
            1 if shared.pool.threads > 1 else _WEIGHTED_BATCH_JOBS if shared.pool.weights else _BATCH_JOBS
        )
        self.performer = Performer(shared, index, self._locks, forker)

    def run(self) -> None:
        try:
            if not self._claims.is_retiring:
                self._serve()
        except _Abandoned:
            return
        self._slot.set_state(State.CLOSED)
        self._shared.channel.send("lane_closed")

    def _serve(self) -> None:
        self._persist(self._register)
        self._slot.set_state(State.IDLE)
        ending, was_idle = Ending(), True
        while not self._claims.is_retiring:
            self._slot.begin_claim()
            batch = self._claim(ending, was_idle)
            began = self._slot.begin_batch(self._number)
            try_again = self._read_notes(batch)
            if batch.jobs:
                ending, was_idle = self.performer.work(self._number, batch.queue, batch.jobs), False
                self._take_stock(batch, ending, time.monotonic() - began)
            else:
                ending, was_idle = Ending(), True
                if not try_again:
                    self._slot.set_state(State.IDLE)
                    self._claims.rest()
                    self._want = 1  # What it knew of the pace is old, and other workers may be free.
        self._slot.begin_claim()
        self._persist(lambda: self._close(ending))

    def _take_stock(self, batch: Batch, ending: Ending, elapsed: float) -> None:
        """Size the next batch by this one's pace, and see whether the process has done enough."""
        running_job.set(None)
        started = ending.done + bool(ending.action)
        fitting = int(started * _BATCH_SECONDS / elapsed)
        growth = 0 if self.performer.met_marked_job else 1 if ending.action else 4
        self._want = max(1, min(fitting, growth * started, self._most))
        self._locks.after_batch(batch.queue)
        self._shared.spend(batch.queue, started)

    def _claim(self, ending: Ending, was_idle: bool) -> Batch:
        want = min(self._want, self._shared.jobs_left) if self._claims.is_open else 0
        self._number += 1

        def claim() -> Batch | None:
            sources, locks = self._shared.queue_order.sources(), self._locks.owed
            return leases.claim(self._server, self._id, self._number, want, sources, ending, was_idle, locks)

        if (batch := self._persist(claim)) is not None:
            return batch
        log.warning("worker.lease_lost", worker=self._id, dropped_results=ending.done + bool(ending.action))
        self._persist(self._register)
        return Batch([], "", [("queues", "")])  # So that it claims again at once.

    def _read_notes(self, batch: Batch) -> bool:
        """Returns whether to claim again at once, even if the batch is empty."""
        try_again = False
        for name, value in batch.notes:
            if name == "more":
                self._shared.wake_pipe.wake()
            elif name == "queues":
                self._shared.queue_order.expire()
                try_again = True
            elif name == "wait":
                self._shared.channel.send("ring_in", seconds=float(value))
            elif name == "unusable":
                self._shared.report_unusable(value)
        self._locks.before_batch(batch.queue, batch.jobs, ("locks", "") in batch.notes)
        return try_again or bool(self._locks.owed)

    def _register(self) -> None:
        config, spec = self._shared.config, self._shared.spec
        leases.register(self._server, self._id, spec["daemon"], self._number, config.daemon.dead_after)

    def _close(self, ending: Ending) -> None:
        plugin_locks.release(self._server, self._locks.owed)
        is_closed = leases.close(self._server, self._id, self._number, ending)
        if not is_closed and leases.read(self._server, self._id):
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
                    if self._claims.is_retiring:
                        raise _Abandoned from None
                time.sleep(pause)
                pause = min(2 * pause + 0.02, 0.5)
            else:
                if pause:
                    self._shared.channel.send("redis", worker=self._id, error=None)
                return result
