"""The thread that moves jobs into their queues when their time comes. No host is the leader."""

import math
import threading
import time
from contextlib import suppress
from pathlib import Path

from resqd.errors import StoreError
from resqd.store import Server, delayed, schedules
from resqd.supervisor.threads.delayed import DelayedMover
from resqd.supervisor.threads.outage import Outage
from resqd.supervisor.threads.timer import Timer

_RETRY_AFTER = 0.25


class Scheduler:
    def __init__(self, server: Server, outage: Outage, worker: str, known_file: Path) -> None:
        """`worker` is the name in the failure record of a bad delayed entry."""
        self._server, self._outage = server, outage
        self._mover = DelayedMover(server, worker)
        self._known_file = known_file
        self._wake = threading.Event()
        self._is_stopped = False
        self._known = self._read_known()
        self.schedules: list[Timer] = []

    def locks(self) -> set[str]:
        """The names of the locks that keep a schedule's runs apart."""
        return {timer.lock for timer in self.schedules if timer.lock}

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._is_stopped = True

    def run(self) -> None:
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
        current = self.schedules
        self._forget_removed({timer.key for timer in current})
        waits = [
            *(timer.step(self._server, time.monotonic()) for timer in current),
            delayed.promote(self._server),
            self._mover.step(),
        ]
        return min((wait for wait in waits if wait is not None), default=math.inf)

    def _forget_removed(self, keys: set[str]) -> None:
        """Else a schedule would fire for the past if it came back. The file remembers across a restart."""
        if keys != self._known:
            for removed in self._known - keys:
                schedules.forget(self._server, removed)
            self._known = keys
            with suppress(OSError):
                self._known_file.write_text("".join(f"{key}\n" for key in keys))

    def _read_known(self) -> set[str]:
        return set(self._known_file.read_text().splitlines()) if self._known_file.exists() else set()
