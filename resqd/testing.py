"""Tests job code without Redis: captures what is enqueued, and runs it as a worker would."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from resqd.api.client import Calls, Client
from resqd.api.definitions import Declared, running_job
from resqd.config.settings import Policy
from resqd.errors import UnknownJob, snooze_delay
from resqd.model.delivery import Delivery
from resqd.wire.payload import decode
from resqd.worker.event_loop import Awaited
from resqd.worker.loading.catalog import handler_for
from resqd.worker.plans import Plan
from resqd.worker.runner import call_job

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
        self._locks: dict[str, Enqueued] = {}
        self._running: Enqueued | None = None
        self._runs = 0

    def drain(self, handlers: Mapping[str, Callable[..., object]] | None = None) -> int:
        """Run the captured jobs, and those that they enqueue, highest priority first. Returns how many ran.

        Delays are skipped, and nothing is retried: the first exception is raised here. A job that snoozes
        is captured again, for the next drain. `handlers` binds names to classes or plain functions.
        """
        known = {definition.name: definition for definition in Declared.jobs} | dict(handlers or {})
        ran, snoozed = 0, []
        try:
            while self.jobs:
                captured = self.jobs.pop(
                    max(range(len(self.jobs)), key=lambda index: _rank(self.jobs[index]))
                )
                ran += 1
                try:
                    self._run(captured, known)
                except Exception as error:
                    if (delay := snooze_delay(error)) is None:
                        raise
                    captured.delay, captured.at = delay, None
                    snoozed.append(captured)
        finally:
            self.jobs += snoozed
        return ran

    def _run(self, captured: Enqueued, known: Mapping[str, object]) -> None:
        self._runs += 1
        job = decode(captured.payload, captured.queue, f"test-{self._runs}")
        if job.name not in known:
            raise UnknownJob(f"no job is named {job.name}; import it, or pass it to drain() in handlers")
        handler = handler_for(job.name, known[job.name])
        plan = Plan(handler.function, Policy(), handler.shape)
        token = running_job.set(job)
        self._running = captured
        try:
            call_job(job, plan, lambda awaitable: Awaited(awaitable).wait())
        finally:
            running_job.reset(token)
            self._running = None

    def _receive(self, name: str, calls: Calls, delivery: Delivery) -> int:
        before = len(self.jobs)
        for args, payload in zip(calls, delivery.payloads(name, calls), strict=True):
            job = decode(payload, delivery.queue, "")
            shown = [*job.args, job.kwargs] if job.kwargs else job.args
            captured = Enqueued(
                job.name, shown, job.queue, delivery.priority, delivery.delay, delivery.at, payload
            )
            if delivery.unique:
                holder = self._locks.get(lock := delivery.lock(name, args))
                if holder and any(holder is other for other in [*self.jobs, self._running]):
                    continue
                self._locks[lock] = captured
            self.jobs.append(captured)
        return len(self.jobs) - before


@contextmanager
def capture() -> Iterator[Queues]:
    """Inside this block, every client's enqueues go to the object that it yields."""
    queues, earlier = Queues(), Client.diversion
    Client.diversion = queues._receive
    try:
        yield queues
    finally:
        Client.diversion = earlier


def _rank(job: Enqueued) -> float:
    return -0.5 if job.priority is None else job.priority
