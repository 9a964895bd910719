"""The options of an enqueue: where a job goes, when, and whether it is unique."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypedDict

from resqd.model import units
from resqd.model.queue_names import DEFAULT_QUEUE


class Options(TypedDict, total=False):
    """What `using()` and `Client.enqueue()` take."""

    queue: str
    priority: int | None  # Highest first. 0 and up run before plain jobs, negative ones after.
    delay: units.Duration | None
    at: datetime | float | None  # A datetime with a zone, or seconds since 1970.
    unique: bool | str | None  # True for one job with these arguments at a time, or a key for this job.
    unique_for: units.Duration  # How long after the job is due its lock expires in any case.


@dataclass(frozen=True)
class Delivery:
    """Options, checked."""

    queue: str = DEFAULT_QUEUE
    priority: int | None = None
    delay: float = 0.0
    at: float | None = None
    unique: bool | str = False
    unique_for: float = 24 * 3600.0

    def changed(self, options: Options) -> "Delivery":
        """With these options in place of its own. Raises TypeError or ValueError for a bad one."""
        if not options:
            return self
        if unknown := options.keys() - _CHECKS.keys():
            raise TypeError(f"unknown option {min(unknown)!r}; expected {', '.join(_CHECKS)}")
        if options.get("delay") is not None and options.get("at") is not None:
            raise ValueError("give either delay or at")
        checked: dict[str, Any] = {"delay": 0.0, "at": None} if options.keys() & {"delay", "at"} else {}
        for name, value in options.items():
            try:
                checked[name] = _CHECKS[name](value)
            except ValueError as error:
                raise ValueError(f"{name}: {error}, not {value!r}") from None
        return replace(self, **checked)

    @property
    def is_delayed(self) -> bool:
        return bool(self.delay) or self.at is not None


def _queue(value: object) -> str:
    if not isinstance(value, str) or not value or value != value.strip():
        raise ValueError("expected a name without spaces around it")
    return value


def _priority(value: object) -> object:
    if value is not None and (type(value) is not int or abs(value) > 2**53):
        raise ValueError("expected a whole number")
    return value


def _at(value: object) -> float | None:
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            raise ValueError("expected a datetime with a time zone")
        value = value.timestamp()
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e11:
        raise ValueError("expected a datetime, or seconds since 1970")
    return max(value, 0.0)


def _unique(value: object) -> object:
    if not isinstance(value, bool | str | None) or value == "":
        raise ValueError("expected True or a key as text")
    return value or False


def _lifetime(value: object) -> float:
    if not (seconds := units.duration(value)):
        raise ValueError("expected a duration above zero")
    return seconds


_CHECKS: dict[str, Callable[[object], object]] = {
    "queue": _queue,
    "priority": _priority,
    "delay": lambda value: 0.0 if value is None else units.delay(value),
    "at": _at,
    "unique": _unique,
    "unique_for": _lifetime,
}
DEFAULTS = Delivery()
