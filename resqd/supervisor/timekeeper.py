"""The thread that moves jobs into their queues when their time comes. No host is the leader."""

import math
import threading
import time

from resqd.errors import StoreError
from resqd.store import Server, timers
from resqd.supervisor import delayed
from resqd.supervisor.outage import Outage
from resqd.supervisor.schedules import Timer

_RETRY_AFTER = 0.25


class Timekeeper:
    def __init__(self, server: Server, outage: Outage, worker: str) -> None:
        """`worker` is the name in the failure record of a bad delayed entry."""
        self._server, self._outage, self._worker = server, outage, worker
        self._wake = threading.Event()
        self._is_stopped = False
        self._known: set[str] = set()
        self.schedules: list[Timer] = []
        threading.Thread(target=self._run, name="timekeeper", daemon=True).start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._is_stopped = True

    def _run(self) -> None:
        wait = math.inf
        while True:
            self._wake.wait(min(max(wait, 0), threading.TIMEOUT_MAX))
            self._wake.clear()
            if self._is_stopped:
                self._outage.clear(self)
                return
            try:
                wait = self._step()
            except StoreError as error:
                self._outage.report(self, error)
                wait = _RETRY_AFTER
            else:
                self._outage.clear(self)

    def _step(self) -> float:
        schedules = self.schedules
        keys = {timer.key for timer in schedules}
        for removed in self._known - keys:  # Else it would fire for the past if it came back.
            timers.forget_schedule(self._server, removed)
        self._known = keys
        waits = [
            *(timer.step(self._server, time.monotonic()) for timer in schedules),
            timers.promote(self._server),
            delayed.move_due(self._server, self._worker),
        ]
        return min((wait for wait in waits if wait is not None), default=math.inf)
