"""A thread that talks to Redis for the main loop. Each task is repeated until Redis takes it."""

import threading
import time
from collections import deque
from collections.abc import Callable

from resqd.errors import StoreError
from resqd.supervisor.threads.outage import Outage

Task = Callable[[], object]
_RETRY_AFTER = 0.2


class RedisExecutor:
    def __init__(self, outage: Outage) -> None:
        self._outage = outage
        self._changed = threading.Event()
        self._new: deque[Task] = deque()
        self._failed: deque[Task] = deque()

    def submit(self, task: Task, is_urgent: bool = False) -> None:
        """From any thread."""
        (self._new.appendleft if is_urgent else self._new.append)(task)
        self._changed.set()

    def run(self) -> None:
        retry_at = 0.0
        while True:
            self._changed.clear()
            if self._new:
                task = self._new.popleft()
            elif self._failed and time.monotonic() >= retry_at:
                task = self._failed.popleft()
            else:
                self._changed.wait(retry_at - time.monotonic() if self._failed else None)
                continue
            try:
                task()
            except StoreError as error:
                self._outage.report(task, error)
                if task not in self._failed:  # The same method may have been submitted again meanwhile.
                    self._failed.append(task)
                retry_at = time.monotonic() + _RETRY_AFTER
            else:
                self._outage.clear(task)
