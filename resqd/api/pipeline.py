"""The one way from calls to commands for Redis: options, arguments, locks, metadata and encoding.

Python calls, schedules, `resqd enqueue` and `resqd.testing` all take it. They differ only in how they
learn a job's own options, and in where they send the commands.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from resqd.api.arguments import Call, CallShape, Named, canonical_json
from resqd.model.delivery import DEFAULTS, Delivery, Options
from resqd.model.description import JobDescription
from resqd.model.metadata import Metadata
from resqd.store.queues import Destination, Enqueue
from resqd.wire import activejob, metadata, payload
from resqd.wire.priority import members, with_priority

_BYTES_PER_COMMAND = 2**18  # Small enough to travel as one argument, and to block Redis only briefly.


@dataclass(frozen=True)
class Target:
    """A job to enqueue, and how."""

    name: str
    delivery: Delivery = DEFAULTS
    shape: CallShape | None = None  # None unless the job's code is known.
    lock_identity: str | None = None  # If set, this alone decides a unique job's lock.

    @classmethod
    def described(cls, name: str, description: JobDescription) -> "Target":
        """For a process that has not imported the job."""
        shape = CallShape.from_description(description.shape) if description.shape else None
        return cls(name, description.delivery, shape)

    @property
    def fixed_lock(self) -> str | None:
        """The name of the lock that all of its calls share, if it has a `lock_identity`."""
        return self.lock_identity and _digest(self.lock_identity)

    def using(self, options: Options) -> "Target":
        return replace(self, delivery=self.delivery.changed(options))

    def commands(
        self, calls: Sequence[Call], priority_suffix: str, one_by_one: bool = False
    ) -> list[Enqueue]:
        """Raises TypeError or ValueError for arguments that cannot be stored.

        With `one_by_one`, every command is an `enqueue_each`, the only kind that a schedule's tick can run.
        """
        if not isinstance(self.name, str) or not self.name:
            raise TypeError(f"expected a job's name, not {self.name!r}")
        delivery = self.delivery
        to = Destination.of(delivery.queue, delivery.priority, priority_suffix)
        name = self.name if delivery.priority is None else with_priority(self.name, delivery.priority)
        has_metadata = bool(delivery.unique) or Named in map(type, calls)

        if delivery.is_delayed and not (has_metadata or one_by_one):
            entries = payload.encode(name, calls, to.stored_name)  # type: ignore[arg-type]
            return [
                Enqueue("enqueue_delayed", to, part, delivery.at, delivery.delay)
                for part in _by_size(entries)
            ]
        payloads = self._with_metadata(name, calls) if has_metadata else payload.encode(name, calls)  # type: ignore[arg-type]
        parts = _by_size(payloads if delivery.priority is None else members(payloads))
        if not (delivery.unique or delivery.is_delayed or one_by_one):
            return [Enqueue("enqueue", to, part) for part in parts]
        unique_for = delivery.unique_for if delivery.unique else None
        return [
            Enqueue("enqueue_each", to, part, delivery.at, delivery.delay, unique_for, os.urandom(6).hex())
            for part in parts
        ]

    def _with_metadata(self, name: str, calls: Sequence[Call]) -> list[bytes]:
        payloads = payload.encode(name, map(_arguments, calls))
        for index, call in enumerate(calls):
            unique = f"{self._lock(call)}.{os.urandom(8).hex()}" if self.delivery.unique else None
            added = Metadata(names=call.names if isinstance(call, Named) else None, unique=unique)
            payloads[index] = metadata.append(payloads[index], added)
        return payloads

    def _lock(self, call: Call) -> str:
        if lock := self.fixed_lock:
            return lock
        name, args = self.name, _arguments(self.shape.simplest(call) if self.shape else call)
        if is_wrapped := name == activejob.WRAPPER:  # The wrapper itself differs each time, in its id.
            name, _, args = activejob.unwrap(list(args))
        if self.delivery.unique is not True:
            return _digest({"job": name, "key": self.delivery.unique})
        lock = _digest([name, args])
        return _digest(lock) if is_wrapped else lock  # The same names that earlier releases gave these locks.


def _arguments(call: Call) -> Sequence[object]:
    return call.args if isinstance(call, Named) else call


def _digest(identity: object) -> str:
    return sha256(canonical_json(identity).encode()).hexdigest()[:32]


def _by_size(payloads: list[bytes]) -> list[list[bytes]]:
    if len(payloads) == 1:
        return [payloads]
    step = max(1, len(payloads) * _BYTES_PER_COMMAND // sum(map(len, payloads)))
    return [payloads[start : start + step] for start in range(0, len(payloads), step)]
