"""The thread that waits for writes to Redis, and wakes whoever they concern."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from resqd.errors import StoreError
from resqd.logs import log
from resqd.model.queue_names import QueueSelector
from resqd.store import Server, tracking
from resqd.supervisor.threads.outage import Outage

# Arming again at once would find the job that is just being claimed, and wake a second worker for it.
_REARM_AFTER = 0.001
_REARM_AT_MOST = 0.016  # While no worker is free, there is no hurry to hear of more work.
_FAST_POLL = 0.05
_RETRY_AFTER = 0.25


@dataclass(eq=False)
class Interest:
    wake: Callable[[], object]
    work: Sequence[str] = ()  # Keys that hold work whenever they exist.
    hints: Sequence[str] = ()  # Keys whose change may free some.
    queues: QueueSelector | None = None  # If given, `work` and `hints` follow from its queues.
    has_places: Callable[[str], object] = lambda queue: False  # Whether a queue has max_running.
    is_busy: Callable[[], bool] = lambda: False
    keys: frozenset[str] = frozenset()
    disarmed: set[str] = field(default_factory=set)
    rearm_at: float = math.inf
    rearm_after: float = _REARM_AFTER


class Wakeup:
    def __init__(
        self,
        server: Server,
        outage: Outage,
        interests: list[Interest],
        poll: float,
        after_waking: Callable[[], None],
        after_gap: Callable[[], None],
    ) -> None:
        self._server, self._outage, self._interests = server, outage, interests
        self._poll, self._after_waking, self._after_gap = poll, after_waking, after_gap
        self._has_globs = any(interest.queues and interest.queues.has_globs for interest in interests)
        self._names: list[str] | None = None
        self._stopped = threading.Event()
        self._has_warned = False
        threading.Thread(target=self._run, name="wake-up", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                tracker = tracking.Tracker(self._server)
                try:
                    self._listen(tracker)
                finally:
                    tracker.close()
            except StoreError as error:
                if not self._stopped.is_set():
                    self._outage.report(self, error)
                    self._stopped.wait(_RETRY_AFTER)
        self._outage.clear(self)

    def _listen(self, tracker: tracking.Tracker) -> None:
        poll = min(self._poll, _FAST_POLL) if tracker.refusal else self._poll
        if tracker.refusal and not self._has_warned:
            self._has_warned = True
            log.warning("redis.no_tracking", error=tracker.refusal, polling_every_s=poll)
        self._after_gap()  # A new connection may lead to a Redis that has restarted or failed over.
        poll_at = 0.0
        while not self._stopped.is_set():
            now = time.monotonic()
            due = min(self._interests, key=lambda interest: interest.rearm_at)
            if now >= poll_at:
                tracker.check()
                self._arm_all(tracker)
                self._outage.clear(self)
                poll_at = now + poll
            elif now >= due.rearm_at:
                self._rearm(tracker, due)
            elif changed := tracker.changes(min(poll_at, due.rearm_at) - now, self._all_keys(tracker)):
                self._notice(changed)
                if tracker.FLUSHED in changed:
                    self._after_gap()
                if tracker.names_key in changed:
                    self._arm_all(tracker)

    def _notice(self, changed: list[str]) -> None:
        for interest in self._interests:
            if keys := interest.keys.intersection(changed):
                interest.wake()
                interest.disarmed |= keys
                interest.rearm_at = min(interest.rearm_at, time.monotonic() + interest.rearm_after)

    def _rearm(self, tracker: tracking.Tracker, interest: Interest) -> None:
        """Arm, then look for work: nothing that is written can fall between the two."""
        self._after_waking()
        if interest.is_busy():  # The first worker to come free is woken, and looks for itself.
            interest.rearm_after = min(2 * interest.rearm_after, _REARM_AT_MOST)
            interest.rearm_at = time.monotonic() + interest.rearm_after
            return
        if tracker.arm(interest.disarmed) or not interest.disarmed.isdisjoint(interest.hints):
            interest.wake()
        interest.disarmed, interest.rearm_at, interest.rearm_after = set(), math.inf, _REARM_AFTER

    def _arm_all(self, tracker: tracking.Tracker) -> None:
        names = tracker.arm_queue_names() if self._has_globs else []
        for interest in self._interests:
            if names != self._names:
                if interest.queues:
                    served = interest.queues.select(names)
                    places = tracking.place_keys(self._server, filter(interest.has_places, served))
                    interest.work = tracking.queue_keys(self._server, served)
                    interest.hints = [*tracking.pause_keys(self._server), *places]
                interest.keys = frozenset([*interest.work, *interest.hints])
            tracker.arm(interest.hints)
            if tracker.arm(interest.work):
                interest.wake()
                self._after_waking()
        self._names = names

    def _all_keys(self, tracker: tracking.Tracker) -> Iterator[str]:
        yield tracker.names_key
        for interest in self._interests:
            yield from interest.keys
