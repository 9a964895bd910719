"""The thread that waits for writes to Redis, and wakes whoever they concern."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from resqd.errors import StoreError
from resqd.logs import log
from resqd.store import Server, tracking
from resqd.supervisor.threads.interests import REARM_AFTER, Interest
from resqd.supervisor.threads.outage import Outage

_REARM_AT_MOST = 0.016  # While no worker is free, there is no hurry to hear of more work.
_FAST_POLL = 0.05
_RETRY_AFTER = 0.25


class Orders(NamedTuple):
    interests: list[Interest]
    poll_interval: float


class Wakeup:
    def __init__(
        self, server: Server, outage: Outage, after_waking: Callable[[], None], after_gap: Callable[[], None]
    ) -> None:
        """`after_gap` is called when Redis may have restarted, failed over or been emptied."""
        self._server, self._outage = server, outage
        self._after_waking, self._after_gap = after_waking, after_gap
        self._orders = Orders([], 0.0)
        self._has_orders = threading.Event()
        self._interests: list[Interest] = []
        self._names: list[str] | None = None
        self._has_warned = False

    def follow(self, orders: Orders) -> None:
        """They take effect at the next notice, or the next poll."""
        self._orders = orders
        self._has_orders.set()

    def run(self) -> None:
        self._has_orders.wait()
        is_first = True
        while True:
            try:
                tracker = tracking.Tracker(self._server)
                try:
                    if not is_first:
                        self._after_gap()
                    is_first = False
                    self._listen(tracker)
                finally:
                    tracker.close()
            except StoreError as error:
                self._outage.report(self, error)
                time.sleep(_RETRY_AFTER)

    def _listen(self, tracker: tracking.Tracker) -> None:
        longest_poll = _FAST_POLL if tracker.refusal else math.inf
        if tracker.refusal and not self._has_warned:
            self._has_warned, every = True, min(self._orders.poll_interval, longest_poll)
            log.warning("redis.no_tracking", error=tracker.refusal, polling_every_s=every)
        poll_at = 0.0
        while True:
            if self._interests is not (orders := self._orders).interests:
                self._interests, self._names, poll_at = orders.interests, None, 0.0
            now = time.monotonic()
            due = min(self._interests, key=lambda interest: interest.rearm_at)
            if now >= poll_at:
                tracker.check()
                self._arm_all(tracker)
                self._outage.clear(self)
                poll_at = now + min(orders.poll_interval, longest_poll)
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
                interest.on_written(keys)
                interest.wake()
                interest.disarmed |= keys
                interest.rearm_at = min(interest.rearm_at, time.monotonic() + interest.rearm_after)

    def _rearm(self, tracker: tracking.Tracker, interest: Interest) -> None:
        """Arm, then look for work: nothing that is written can fall between the two."""
        self._after_waking()
        is_busy = interest.is_busy()
        interest.rearm_after = min(2 * interest.rearm_after, _REARM_AT_MOST) if is_busy else REARM_AFTER
        if is_busy and interest.can_wait():
            interest.rearm_at = time.monotonic() + interest.rearm_after
            return
        interest.on_armed(interest.disarmed, has_work := tracker.arm(interest.disarmed))
        if has_work or not interest.disarmed.isdisjoint(interest.hints):
            interest.wake()
        interest.disarmed, interest.rearm_at = set(), math.inf

    def _arm_all(self, tracker: tracking.Tracker) -> None:
        names = tracker.arm_queue_names() if any(one.has_globs for one in self._interests) else []
        for interest in self._interests:
            if names != self._names:
                interest.on_queue_names(names)
            tracker.arm(interest.hints)
            interest.on_armed(interest.work, has_work := tracker.arm(interest.work))
            if has_work:
                interest.wake()
                self._after_waking()
        self._names = names

    def _all_keys(self, tracker: tracking.Tracker) -> Iterator[str]:
        yield tracker.names_key
        for interest in self._interests:
            yield from interest.keys
