"""The thread that talks to Redis for the main loop. A chore is repeated until Redis takes it."""

import threading
import time
from collections import deque
from collections.abc import Callable

from resqd.errors import StoreError
from resqd.supervisor.threads.outage import Outage

Chore = Callable[[], object]

_RETRY_AFTER = 0.2


class RedisExecutor:
    def __init__(self, outage: Outage) -> None:
        self._outage = outage
        self._changed = threading.Event()
        self._new: deque[Chore] = deque()
        threading.Thread(target=self._run, name="executor", daemon=True).start()

    def submit(self, chore: Chore) -> None:
        self._new.append(chore)
        self._changed.set()

    def _run(self) -> None:
        failed: deque[Chore] = deque()
        retry_at = 0.0
        while True:
            self._changed.clear()
            if self._new:
                chore = self._new.popleft()
            elif failed and time.monotonic() >= retry_at:
                chore = failed.popleft()
            else:
                self._changed.wait(retry_at - time.monotonic() if failed else None)
                continue
            try:
                chore()
            except StoreError as error:
                self._outage.report(chore, error)
                failed.append(chore)
                retry_at = time.monotonic() + _RETRY_AFTER
            else:
                self._outage.clear(chore)
