"""While jobs run the main loop looks at the slots often. Otherwise it sleeps, until a worker is woken."""

import time

from resqd.supervisor.loop import Loop

BUSY_TICK = 0.018  # With the 20 ms until a batch is stale, this keeps every wait under 50 ms.
IDLE_TICK = 0.5
_ALERT_FOR = 0.25  # After a wake-up, a worker may be about to get busy.


class Alertness:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._until = 0.0

    def is_alert(self, now: float) -> bool:
        return now < self._until

    def renew(self) -> None:
        """From any thread."""
        now = time.monotonic()
        was_resting, self._until = now > self._until - BUSY_TICK, now + _ALERT_FOR
        if was_resting:
            self._loop.call_soon(lambda: None)
