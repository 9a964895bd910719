"""What a pool's job code says of itself, for the processes that never import it."""

from dataclasses import dataclass, field
from typing import Any

from resqd.model.delivery import DEFAULTS, Delivery


@dataclass(frozen=True)
class JobDescription:
    """Without arguments, it describes a job that is not loaded, such as one that Ruby runs."""

    origin: str = ""  # "module:name"
    delivery: Delivery = DEFAULTS  # Its own options.
    shape: list[Any] | None = None  # See `CallShape.describe`.
    retry_on: list[str] | None = None


@dataclass(frozen=True)
class LoadedCode:
    jobs: dict[str, JobDescription] = field(default_factory=dict)
    modules: list[str] = field(default_factory=list)
    unknown_exceptions: list[str] = field(default_factory=list)  # Names in a retry_on that it cannot raise.
    blocking_middleware: list[str] = field(default_factory=list)  # It costs each async job a thread.
