"""The thread that tells other hosts that this one is alive, and notices those that are not.

It does nothing else, so that no other work can make this daemon look dead.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from resqd.errors import StoreError
from resqd.logs import log
from resqd.model.status import DaemonStatus
from resqd.store import Server, daemons
from resqd.store.connection import WrongServer
from resqd.supervisor.threads.outage import Outage

_RESQUE_INTERVAL = 30  # Ruby prunes a worker after 300 s.
_RETRY_AFTER = 0.25


class Heartbeat:
    def __init__(
        self,
        server: Server,
        daemon: str,
        outage: Outage,
        on_dead: Callable[[str, float], None],
        on_change: Callable[[], None],
    ) -> None:
        self._server, self._daemon, self._outage = server, daemon, outage
        self._on_dead, self._on_change = on_dead, on_change
        self._wake, self._has_ended = threading.Event(), threading.Event()
        self._is_stopping = self._is_unbroken = self._is_redis_full = False
        self._workers_due = 0.0
        self._parked = 0
        self.dead_after = 0.0
        self.status: DaemonStatus | None = None  # Set it, and then call `hurry`, to start the beats.
        self.has_beaten = False
        self.has_signed_off = False
        self.refusal: WrongServer | None = None

    def hurry(self) -> None:
        self._wake.set()

    def sign_off(self, timeout: float) -> None:
        """Call this once every worker is dead."""
        self._is_stopping = True
        self._wake.set()
        self._has_ended.wait(timeout)

    def run(self) -> None:
        self._wake.wait()
        while not self._is_stopping:
            self._wake.clear()
            interval = min(2.0, self.dead_after / 5)
            try:
                self._beat(interval)
            except StoreError as error:
                self._is_unbroken, interval = False, _RETRY_AFTER
                if isinstance(error, WrongServer) and not self.has_beaten:
                    self.refusal = error
                else:
                    self._outage.report(self, error)
                self._on_change()
            else:
                self._outage.clear(self)
            self._wake.wait(0 if self._is_stopping else interval)
        with suppress(StoreError):
            self.has_signed_off = daemons.forget(self._server, self._daemon)
        self._has_ended.set()

    def _beat(self, interval: float) -> None:
        assert self.status
        with_workers = time.monotonic() >= self._workers_due or not self._is_unbroken
        longest_gap = 2.5 * interval if self._is_unbroken else 0
        pulse = daemons.beat(
            self._server, self._daemon, self.dead_after, longest_gap, self.status, with_workers
        )
        self._is_unbroken = True
        if with_workers:
            self._workers_due = time.monotonic() + _RESQUE_INTERVAL
        if not self.has_beaten:
            self.has_beaten = True
            self._on_change()
        if pulse.is_full and not self._is_redis_full:
            log.error("redis.full", why="it has reached maxmemory, and refuses new jobs")
        self._is_redis_full = pulse.is_full
        if pulse.parked and not self._parked:
            why = (
                "their queue or the failed list has the wrong type; they move there once that key is removed"
            )
            log.error("redis.jobs_parked", writes=pulse.parked, why=why)
        self._parked = pulse.parked
        for daemon, silence in pulse.dead.items():
            self._on_dead(daemon, silence)
