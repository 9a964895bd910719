"""Putting jobs into queues, now or later."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from resqd.errors import StoreError
from resqd.queues import base_name
from resqd.store.server import Server, text


class Destination(NamedTuple):
    stored_name: str  # With the priority suffix, if there is a score.
    score: float | str  # Empty for a plain list.

    @classmethod
    def of(cls, queue: str, priority: float | None, suffix: str) -> "Destination":
        if priority is None:
            return cls(queue, "")
        return cls(base_name(queue, suffix) + suffix, int(priority))


class When(NamedTuple):
    at: float | str = ""  # Empty for now, by Redis's clock.
    delay: float = 0.0


def enqueue(server: Server, to: Destination, payloads: Sequence[bytes]) -> None:
    server.run("enqueue", *to, *payloads)


def enqueue_delayed(server: Server, when: When, entries: Sequence[bytes]) -> None:
    server.run("enqueue_delayed", *when, *entries)


def enqueue_unique(
    server: Server, to: Destination, when: When, lifetime: float, payloads: Sequence[bytes]
) -> int:
    return int(server.run("enqueue_unique", *to, *when, lifetime, *payloads))


def names(server: Server, call: Callable[..., Any] | None = None) -> list[str]:
    """The stored name of every queue. `call` reads them over a connection of the caller's own."""
    try:
        return [text(name) for name in (call or server.call)("SMEMBERS", server.keys.queues)]
    except StoreError as error:
        if "WRONGTYPE" not in str(error):
            raise
        return []  # Globs find nothing, but queues that are listed by name go on.
