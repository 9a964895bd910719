"""The last quarter of an hour, for the charts. It is sampled here, so that they are full on first sight."""

import threading
import time
from collections import deque
from typing import NamedTuple

from resqd.admin import Admin

_INTERVAL, _SPAN = 2.0, 15 * 60


class Sample(NamedTuple):
    at: float
    runs: float  # Per second, by the workers of every Resque.
    failures: float
    queued: int


class History:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self._samples: deque[Sample] = deque(maxlen=int(_SPAN / _INTERVAL))
        threading.Thread(target=self._run, name="history", daemon=True).start()

    def samples(self) -> list[Sample]:
        return list(self._samples)

    def _run(self) -> None:
        before, then = None, 0.0
        while True:
            totals, now = self._admin.status().totals, time.time()
            if totals and before and now > then:
                grown = totals.processed - before.processed, totals.errors - before.errors
                runs, failures = (round(max(0, count) / (now - then), 1) for count in grown)
                self._samples.append(Sample(round(now, 1), runs, failures, totals.queued))
            before, then = totals, now
            time.sleep(_INTERVAL)
