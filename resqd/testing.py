"""Tests job code without Redis: captures what is enqueued, and runs it as a worker would."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from heapq import heappop, heappush
from itertools import count
from operator import itemgetter
from typing import Any

from resqd.api.client import Client
from resqd.api.declared import Declared
from resqd.api.pipeline import Target
from resqd.config.settings import Policy
from resqd.errors import UnknownJob, snooze_delay
from resqd.model.job import Job, rank, running_job
from resqd.store.queues import Enqueue
from resqd.wire.payload import parse, read_job
from resqd.worker.calling import Caller, call_job
from resqd.worker.loading.catalog import handler_for
from resqd.worker.plans import Plan

__all__ = ["Enqueued", "Queues", "capture"]


@dataclass
class Enqueued:
    """A captured job. Its arguments have been through JSON, so a tuple is now a list."""

    name: str
    args: list[Any]
    queue: str
    priority: int | None = None
    delay: float = 0.0
    at: float | None = None
    payload: bytes = field(default=b"", repr=False, compare=False)


class Queues:
    def __init__(self) -> None:
        self.jobs: list[Enqueued] = []  # In the order of enqueueing.
        self._holders: dict[str, tuple[int, Enqueued]] = {}  # By lock, with where each was last in `jobs`.
        self._runs = 0
        self._is_draining = False

    def drain(self, handlers: Mapping[str, Callable[..., object]] | None = None) -> int:
        """Run the captured jobs, and those that they enqueue, highest priority first. Returns how many ran.

        Delays are skipped, and nothing is retried: the first exception is raised here. A job that snoozes
        is captured again, for the next drain. `handlers` binds names to classes or plain functions.
        """
        known = {definition.name: definition for definition in Declared.jobs} | dict(handlers or {})
        plan_for = cache(partial(_plan, known))
        line: list[tuple[float, int, Enqueued]] = []  # A heap.
        numbers, snoozed, ran = count(), [], 0
        self._forget_removed()
        self._is_draining = True
        try:
            while self.jobs or line:
                for captured in self.jobs:
                    heappush(line, (-rank(captured.priority), next(numbers), captured))
                self.jobs.clear()
                captured, ran = heappop(line)[2], ran + 1
                if (delay := self._run(captured, plan_for)) is not None:
                    captured.delay, captured.at = delay, None
                    snoozed.append(captured)
        finally:
            self.jobs[:0] = [captured for *_, captured in sorted(line, key=itemgetter(1))]
            self.jobs += snoozed
            self._is_draining = False
        return ran

    def _run(self, captured: Enqueued, plan_for: Callable[[str], Plan]) -> float | None:
        """Returns the delay, if the job snoozes."""
        self._runs += 1
        job = read_job(parse(captured.payload), captured.queue, f"test-{self._runs}", revive=True)
        token, delay = running_job.set(job), None
        try:
            call_job(job, plan_for(job.name), Caller())
        except Exception as error:
            if (delay := snooze_delay(error)) is None:
                raise
        finally:
            running_job.reset(token)
            if delay is None:
                self._holders.pop(_lock_of(job), None)
        return delay

    def _receive(self, target: Target, command: Enqueue) -> int:
        added, delivery = 0, target.delivery
        for payload in command.payloads:
            job = read_job(parse(payload), delivery.queue, "", revive=True)
            if not self._is_locked(lock := _lock_of(job)):
                captured = Enqueued(
                    job.name,
                    job.all_arguments,
                    job.queue,
                    delivery.priority,
                    delivery.delay,
                    delivery.at,
                    payload,
                )
                if lock:
                    self._holders[lock] = len(self.jobs), captured
                self.jobs.append(captured)
                added += 1
        return added

    def _is_locked(self, lock: str) -> bool:
        if lock in self._holders and not self._is_draining:
            index, holder = self._holders[lock]
            if index >= len(self.jobs) or self.jobs[index] is not holder:
                self._forget_removed()
        return lock in self._holders

    def _forget_removed(self) -> None:
        """A test may take jobs out of the list itself, which releases their locks."""
        indexes = {id(captured): index for index, captured in enumerate(self.jobs)}
        self._holders = {
            lock: (indexes[id(holder)], holder)
            for lock, (_, holder) in self._holders.items()
            if id(holder) in indexes
        }


@contextmanager
def capture() -> Iterator[Queues]:
    """Inside this block, every client's enqueues go to the object that it yields."""
    queues, earlier = Queues(), Client.diversion
    Client.diversion = queues._receive
    try:
        yield queues
    finally:
        Client.diversion = earlier


def _plan(known: Mapping[str, object], name: str) -> Plan:
    if name not in known:
        raise UnknownJob(f"no job is named {name}; import it, or pass it to drain() in handlers")
    return Plan.of(handler_for(name, known[name]), Policy())


def _lock_of(job: Job) -> str:
    return (job.metadata.unique or "").partition(".")[0]
