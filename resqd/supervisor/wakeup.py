"""The thread that waits for writes to Redis, and wakes whoever they concern."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from resqd.errors import StoreError
from resqd.log import log
from resqd.queues import QueueSelector
from resqd.store import Server, tracking
from resqd.supervisor.outage import Outage

# Arming again at once would find the job that is just being claimed, and wake a second worker for it.
_REARM_AFTER = 0.001
_REARM_AT_MOST = 0.008  # A key that keeps changing has busy workers, which need no waking.
_FAST_POLL = 0.05
_RETRY_AFTER = 0.25


@dataclass(eq=False)
class Interest:
    wake: Callable[[], object]
    work: Sequence[str] = ()  # Keys that hold work whenever they exist.
    hints: Sequence[str] = ()  # Keys whose change may free some.
    queues: QueueSelector | None = None  # If given, `work` is the keys of its queues.
    keys: frozenset[str] = field(init=False, default=frozenset())


class Wakeup:
    def __init__(
        self,
        server: Server,
        outage: Outage,
        interests: list[Interest],
        poll: float,
        after_waking: Callable[[], None],
    ) -> None:
        self._server, self._outage, self._interests = server, outage, interests
        self._poll, self._after_waking = poll, after_waking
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
        disarmed: set[str] = set()
        poll_at, rearm_at, armed_at, delay = 0.0, math.inf, 0.0, _REARM_AFTER
        while not self._stopped.is_set():
            now = time.monotonic()
            if now >= poll_at:
                tracker.check()
                self._arm(tracker, None)
                self._outage.clear(self)
                poll_at = now + poll
            elif now >= rearm_at:
                self._arm(tracker, disarmed)
                self._after_waking()
                disarmed, rearm_at, armed_at = set(), math.inf, time.monotonic()
            elif changed := tracker.changes(min(poll_at, rearm_at) - now, self._all_keys()):
                for interest in self._interests:
                    if not interest.keys.isdisjoint(changed):
                        interest.wake()
                if not disarmed:
                    now = time.monotonic()
                    delay = min(2 * delay, _REARM_AT_MOST) if now < armed_at + 0.0005 else _REARM_AFTER
                    rearm_at = now + delay
                disarmed.update(changed)

    def _arm(self, tracker: tracking.Tracker, only: set[str] | None) -> None:
        """Arm, then look for work: nothing that is written can fall between the two."""
        if only is None or self._server.keys.queues in only:
            only = None if self._expand(tracker.arm_queue_names() if self._has_globs else []) else only
        for interest in self._interests:
            work = interest.work if only is None else interest.keys & only
            if only is None:
                tracker.arm(interest.hints)
            if tracker.arm(work) or (only and not only.isdisjoint(interest.hints)):
                interest.wake()
                self._after_waking()

    def _expand(self, names: list[str]) -> bool:
        """Returns whether the queues have changed."""
        if names == self._names:
            return False
        self._names = names
        for interest in self._interests:
            if interest.queues:
                interest.work = tracking.queue_keys(self._server, interest.queues.select(names))
            interest.keys = frozenset([*interest.work, *interest.hints])
        return True

    def _all_keys(self) -> Iterator[str]:
        yield self._server.keys.queues
        for interest in self._interests:
            yield from interest.keys
