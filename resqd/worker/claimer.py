"""A worker's side of its lease: numbered claims, each repeated until Redis takes it."""

import mmap
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from resqd.errors import StoreError
from resqd.ipc import messages
from resqd.ipc.slots import Phase
from resqd.logs import log
from resqd.store import leases, plugin_locks
from resqd.store.leases import Claimed, Exchange, Lane, Report
from resqd.worker.context import Context
from resqd.worker.plugin_locks import PluginLocks
from resqd.worker.queue_order import QueueOrder

T = TypeVar("T")


class Abandoned(Exception):
    """The lease cannot be closed from here. The supervisor will settle it from the slots."""


class Claimer:
    def __init__(
        self, context: Context, held: Callable[[], Mapping[Lane, int]], is_working: Callable[[], bool]
    ) -> None:
        """`held` gives the lanes that have a batch, each with the number of the claim that brought it."""
        self._context, self._held, self._is_working = context, held, is_working
        self._server, self._id = context.server, context.worker_id
        self._order = QueueOrder(context.config, context.pool, context.server)
        self._locks = PluginLocks(context.server)
        self._has_places = any(queue.max_running for queue in context.config.queue.values())
        self._unusable: set[str] = set()
        self.number = 0
        self.jobs_left = (not context.forks_per_job and context.pool.max_jobs) or sys.maxsize
        self.may_be_more = True  # Whether to claim again without waiting to be woken.

    def register(self) -> None:
        context, held = self._context, self._held()
        daemon, dead_after = context.spec["daemon"], context.config.daemon.dead_after
        found = self._persist(
            lambda: leases.register(self._server, self._id, daemon, dead_after, self.number, held)
        )
        if found < len(held):
            log.warning("worker.lease_lost", worker=self._id, dropped_results=len(held) - found)
        context.slot_file.phase = context.slot_file.phase or Phase.REGISTERED

    def claim(self, exchange: Exchange) -> list[tuple[str, list[bytes]]]:
        """Hand in what has ended, and get payloads for the free lanes, by queue."""

        def call() -> Claimed | None:
            sources, locks = self._order.sources(), self._locks.owed
            return leases.claim(
                self._server, self._id, self.number, exchange, sources, self._has_places, locks
            )

        self.number += 1
        while (claimed := self._persist(call)) is None:
            self.register()
            self.number += 1
        self._read_notes(claimed, exchange)
        return claimed.jobs

    def spend(self, queue: str, jobs: int, samples: Mapping[str, bytes]) -> None:
        """Count jobs that have started. `samples` has a payload of each name among them."""
        self._order.charge(queue, jobs)
        self._locks.check(queue, samples.values())
        self.jobs_left = max(0, self.jobs_left - jobs)
        if not self.jobs_left:
            self._context.control.retire("max_jobs")

    def check_memory(self) -> None:
        most = self._context.pool.max_memory
        if most and not self._context.forks_per_job and _resident_bytes() > most:
            self._context.control.retire("max_memory")

    def take_turn_alone(self, is_wanted: bool) -> bool:
        return self._persist(lambda: leases.take_turn_alone(self._server, self._id, is_wanted))

    def close(self, reports: Sequence[Report]) -> None:
        def call() -> None:
            plugin_locks.release(self._server, self._locks.owed)
            if not leases.close(self._server, self._id, self.number, reports) and leases.read(
                self._server, self._id
            ):
                raise Abandoned  # Redis has forgotten claims.

        self._persist(call)

    def _read_notes(self, claimed: Claimed, exchange: Exchange) -> None:
        context, notes = self._context, claimed.notes
        filled = sum(1 if exchange.batch_size > 1 else len(payloads) for _, payloads in claimed.jobs)
        if exchange.lanes:
            self.may_be_more = filled == len(exchange.lanes) or self._order.look_further()
        for name, value in notes:
            if name == "more":
                context.control.wake_another()
            elif name == "again":
                self.may_be_more = True
            elif name == "queues":
                self._order.expire()
                self.may_be_more = True
            elif name == "wait":
                context.channel.send(messages.WakeLater(float(value)))
            elif name == "unusable" and value not in self._unusable:
                self._unusable.add(value)
                context.channel.send(messages.UnusableQueue(value))
        self._locks.after_claim(claimed.jobs, ("locks", "") in notes)

    def _persist(self, action: Callable[[], T]) -> T:
        """Each of a worker's calls is safe to repeat."""
        pause, channel = 0.0, self._context.channel
        while True:
            try:
                result = action()
            except StoreError as error:
                if pause:  # One dropped connection is not yet trouble.
                    channel.send(messages.RedisTrouble(self._id, str(error)))
                    if self._context.control.is_retiring and not self._is_working():
                        raise Abandoned from None
                time.sleep(pause)
                pause = min(2 * pause + 0.02, 0.5)
            else:
                if pause:
                    channel.send(messages.RedisTrouble(self._id, None))
                return result


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
