"""A job, as workers, the supervisor, the admin API and job code all see it."""

from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

from resqd.model.metadata import NO_METADATA


class Job:
    """One run of a job, as `resqd.current()`, middleware and hooks see it."""

    # Class-level defaults keep the common job cheap to build.
    kwargs: Mapping[str, Any] = MappingProxyType({})  # Only Active Job has keywords apart from `args`.
    priority: float | None = None
    metadata = NO_METADATA

    def __init__(self, name: str, args: list[Any], queue: str, id: str) -> None:
        self.name = name
        self.args = args
        self.queue = queue
        self.id = id

    @property
    def attempt(self) -> int:
        """1 on the first run, and one more on each retry."""
        return self.metadata.attempt

    @property
    def all_arguments(self) -> list[Any]:
        """For showing: `args`, and then any `kwargs` as one object."""
        return [*self.args, dict(self.kwargs)] if self.kwargs else self.args

    def __repr__(self) -> str:
        return f"<Job {self.name} id={self.id} queue={self.queue} attempt={self.attempt}>"


running_job: ContextVar[Job | None] = ContextVar("resqd job", default=None)


def rank(priority: float | None) -> float:
    """Within a queue the highest rank runs first. A plain job comes between the priorities 0 and -1."""
    return -0.5 if priority is None else priority
