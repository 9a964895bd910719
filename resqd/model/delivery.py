"""Turns a job that is being enqueued into the bytes for its queue."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import TypedDict

from resqd.model import units
from resqd.model.queue_names import DEFAULT_QUEUE
from resqd.wire import activejob, payload
from resqd.wire.metadata import Metadata
from resqd.wire.priority import mark_class, members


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
    identity: str | None = None  # If set, this alone decides the lock, whatever the job's name and arguments.

    @classmethod
    def of(cls, options: Options) -> "Delivery":
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}; expected {', '.join(Options.__annotations__)}")
        queue, priority = options.get("queue", cls.queue), options.get("priority")
        delay, at, unique = options.get("delay"), options.get("at"), options.get("unique")
        if not isinstance(queue, str) or not queue or queue != queue.strip():
            raise ValueError(f"queue: expected a name without spaces around it, not {queue!r}")
        if priority is not None and (type(priority) is not int or abs(priority) > 2**53):
            raise ValueError(f"priority: expected a whole number, not {priority!r}")
        if delay is not None and at is not None:
            raise ValueError("give either delay or at")
        if not isinstance(unique, bool | str | None) or unique == "":
            raise ValueError(f"unique: expected True or a key as text, not {unique!r}")
        lifetime = _seconds("unique_for", units.duration, options.get("unique_for", cls.unique_for))
        if not lifetime:
            raise ValueError("unique_for: expected a duration above zero")
        return cls(
            queue,
            priority,
            0.0 if delay is None else _seconds("delay", units.delay, delay),
            None if at is None else _timestamp(at),
            unique or False,
            lifetime,
        )

    @property
    def is_delayed(self) -> bool:
        return bool(self.delay) or self.at is not None

    def payloads(self, name: str, calls: Sequence[Sequence[object]]) -> list[bytes]:
        """What goes into the queue, for each list of arguments."""
        encoded = payload.encode(self._class(name), calls)
        if self.unique:
            stamps = (Metadata(unique=f"{self.lock(name, args)}.{os.urandom(8).hex()}") for args in calls)
            encoded = [stamp.apply(one) for stamp, one in zip(stamps, encoded, strict=True)]
        return encoded if self.priority is None else members(encoded)

    def delayed_entries(self, name: str, calls: Sequence[Sequence[object]], stored_queue: str) -> list[bytes]:
        return payload.encode(self._class(name), calls, stored_queue)

    def lock(self, name: str, args: Sequence[object]) -> str:
        identity: object = self.identity or [name, args]
        if not self.identity and self.unique is not True:
            identity = {"job": _real_name(name, args), "key": self.unique}
        return sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]

    def _class(self, name: str) -> str:
        if not isinstance(name, str) or not name:
            raise TypeError(f"expected a job's name, not {name!r}")
        return name if self.priority is None else mark_class(name, self.priority)


def _real_name(name: str, args: Sequence[object]) -> str:
    match args:
        case [{"job_class": str(wrapped)}] if name == activejob.WRAPPER:
            return wrapped
    return name


def _seconds(option: str, parse: Callable[[object], float], value: object) -> float:
    try:
        return parse(value)
    except ValueError as error:
        raise ValueError(f"{option}: {error}, not {value!r}") from None


def _timestamp(at: object) -> float:
    if isinstance(at, datetime):
        if at.utcoffset() is None:
            raise ValueError(f"at: {at} has no time zone; give it one")
        return max(at.timestamp(), 0.0)
    if isinstance(at, bool) or not isinstance(at, int | float) or not abs(at) < 1e11:
        raise ValueError(f"at: expected a datetime, or seconds since 1970, not {at!r}")
    return max(at, 0.0)
