"""Spaces out attempts to start a process that keeps dying."""

_FIRST, _LONGEST, _FORGOTTEN_AFTER = 0.1, 10.0, 30.0


class Backoff:
    def __init__(self) -> None:
        self._delay = self._until = 0.0

    def allows(self, now: float) -> bool:
        return now >= self._until

    def fail(self, now: float) -> float:
        is_recent = now < self._until + _FORGOTTEN_AFTER
        self._delay = min(2 * self._delay, _LONGEST) if is_recent and self._delay else _FIRST
        self._until = now + self._delay
        return self._delay
