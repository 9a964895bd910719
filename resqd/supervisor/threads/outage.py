"""Says once that Redis is in trouble, and once that it is back, however many parts notice."""

import threading
import time
from collections.abc import Hashable

from resqd.logs import log


class Outage:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._witnesses: set[Hashable] = set()
        self._since = 0.0
        self.error: str | None = None  # The latest, while it lasts.

    def report(self, witness: Hashable, error: object) -> None:
        with self._lock:
            if not self._witnesses:
                self._since = time.monotonic()
                log.error("redis.unavailable", error=str(error))
            self._witnesses.add(witness)
            self.error = str(error)

    def clear(self, witness: Hashable) -> None:
        if witness in self._witnesses:
            with self._lock:
                self._witnesses.discard(witness)
                if self.error and not self._witnesses:
                    self.error = None
                    log.warning("redis.restored", outage_s=round(time.monotonic() - self._since, 1))
