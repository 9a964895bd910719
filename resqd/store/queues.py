"""Putting jobs into queues, now or later."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True)
class When:
    at: float | None = None  # None for now, by Redis's clock.
    delay: float = 0.0


def enqueue(server: Server, to: Destination, payloads: Sequence[bytes]) -> None:
    server.run("enqueue", to=to, payloads=payloads)


def enqueue_delayed(server: Server, when: When, entries: Sequence[bytes]) -> None:
    server.run("enqueue_delayed", when=when, entries=entries)


def enqueue_each(
    server: Server, to: Destination, when: When, unique_for: float | None, payloads: Sequence[bytes]
) -> int:
    """For jobs with metadata. Returns how many were added, since a unique one may not be."""
    token = os.urandom(6).hex()
    return int(
        server.run("enqueue_each", to=to, when=when, unique_for=unique_for, token=token, payloads=payloads)
    )


def names(server: Server, call: Callable[..., Any] | None = None) -> list[str]:
    """The stored name of every queue. `call` reads them over a connection of the caller's own."""
    try:
        return [text(name) for name in (call or server.call)("SMEMBERS", server.keys.queues)]
    except StoreError as error:
        if "WRONGTYPE" not in str(error):
            raise
        return []  # Globs find nothing, but queues that are listed by name go on.
