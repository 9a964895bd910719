"""The thread that tells other hosts that this one is alive, and recovers the jobs of those that are not."""

import threading
import time
from collections.abc import Callable, Mapping

from resqd.errors import StoreError
from resqd.logs import log
from resqd.store import Server, daemons
from resqd.store.connection import WrongServer
from resqd.supervisor.recovery import closing
from resqd.supervisor.state_dir import EarlierRun
from resqd.supervisor.threads.outage import Outage

_RESQUE_INTERVAL = 30  # Ruby prunes a worker after 300 s.
_RETRY_AFTER = 0.25


class Heartbeat:
    def __init__(
        self,
        server: Server,
        daemon: str,
        outage: Outage,
        earlier_runs: list[EarlierRun],
        on_change: Callable[[], None],
    ) -> None:
        self._server, self._daemon, self._outage = server, daemon, outage
        self._earlier_runs, self._on_change = earlier_runs, on_change
        self._wake = threading.Event()
        self._is_stopping = False
        self._is_unbroken = False
        self._workers_due = 0.0
        self._parked = 0
        self._thread = threading.Thread(target=self._run, name="heartbeat", daemon=True)
        self.dead_after = 0.0
        self.status: Mapping[str, object] = {}
        self.has_recovered = False  # No worker claims until the last run's jobs are back in line.
        self.has_signed_off = False
        self.is_redis_full = False
        self.refusal: WrongServer | None = None

    def start(self) -> None:
        self._thread.start()

    def hurry(self) -> None:
        self._wake.set()

    def sign_off(self, timeout: float) -> None:
        """Call this once every worker is dead."""
        self._is_stopping = True
        self._wake.set()
        self._thread.join(timeout)

    def _run(self) -> None:
        while not self._is_stopping:
            self._wake.clear()
            interval = min(2.0, self.dead_after / 5)
            try:
                self._beat(interval)
            except StoreError as error:
                self._is_unbroken, interval = False, _RETRY_AFTER
                if isinstance(error, WrongServer) and not self.has_recovered:
                    self.refusal = error
                else:
                    self._outage.report(self, error)
                self._on_change()
            else:
                self._outage.clear(self)
            self._wake.wait(0 if self._is_stopping else interval)
        try:
            self.has_signed_off = daemons.forget(self._server, self._daemon)
        except StoreError:
            return

    def _beat(self, interval: float) -> None:
        while self._earlier_runs:
            closing.recover_run(self._server, self._earlier_runs[0])
            del self._earlier_runs[0]
        with_workers = time.monotonic() >= self._workers_due or not self._is_unbroken
        longest_gap = 2.5 * interval if self._is_unbroken else 0
        pulse = daemons.beat(
            self._server, self._daemon, self.dead_after, longest_gap, self.status, with_workers
        )
        self._is_unbroken = True
        if with_workers:
            self._workers_due = time.monotonic() + _RESQUE_INTERVAL
        if not self.has_recovered:
            self.has_recovered = True
            self._on_change()
        if pulse.is_full and not self.is_redis_full:
            log.error("redis.full", why="it has reached maxmemory, and refuses new jobs")
        self.is_redis_full = pulse.is_full
        if pulse.parked and not self._parked:
            why = (
                "their queue or the failed list has the wrong type; they move there once that key is removed"
            )
            log.error("redis.jobs_parked", writes=pulse.parked, why=why)
        self._parked = pulse.parked
        for daemon, silence in pulse.dead.items():
            closing.recover_host(self._server, daemon, silence)
