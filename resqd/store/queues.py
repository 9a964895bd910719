"""Putting jobs into queues, now or later."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from resqd.errors import StoreError
from resqd.model.queue_names import base_name
from resqd.store.server import Server, text


@dataclass(frozen=True)
class Destination:
    stored_name: str  # With the priority suffix, if there is a score.
    score: str | None  # None for a plain list.

    @classmethod
    def of(cls, queue: str, priority: float | None, suffix: str) -> "Destination":
        if priority is None:
            return cls(queue, None)
        return cls(base_name(queue, suffix) + suffix, str(int(priority)))

    def with_payload(self, payload: bytes) -> "Addressed":
        return Addressed(self.stored_name, self.score, payload)


@dataclass(frozen=True)
class Addressed(Destination):
    """A job on its way to a queue."""

    payload: bytes


@dataclass
class Enqueue:
    """One command that adds jobs."""

    script: Literal["enqueue", "enqueue_delayed", "enqueue_each"]
    to: Destination
    payloads: Sequence[bytes]
    at: float | None = None  # None for `delay` from now, by Redis's clock.
    delay: float = 0.0
    unique_for: float | None = None  # For unique jobs: how long after they are due their locks expire.
    token: str = ""  # Keeps equal jobs apart while they wait.


def enqueue(server: Server, request: Enqueue) -> int:
    """Returns how many jobs were added, since a unique one may not be."""
    return int(server.run(request.script, request=request))


def names(server: Server, call: Callable[..., Any] | None = None) -> list[str]:
    """The stored name of every queue. `call` reads them over a connection of the caller's own."""
    try:
        return [text(name) for name in (call or server.call)("SMEMBERS", server.keys.queues)]
    except StoreError as error:
        if "WRONGTYPE" not in str(error):
            raise
        return []  # Globs find nothing, but queues that are listed by name go on.
