"""What resqd adds to a job, and carries from run to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

CRASHED, TIMED_OUT, CANCELLED, INTERRUPTED = "crashed", "timed_out", "cancelled", "interrupted"
SUSPECT = "suspect"  # Its process died with several jobs running, and any of them may be to blame.

# Besides a keyword's name, or None for a positional argument, an entry of `Metadata.names` can be:
FILLER = ""  # A default that was written out only because a later argument needed its position.
KEYWORDS = "**"  # An object of keywords.


@dataclass(frozen=True)
class Interruption:
    """How the last run was cut short. Recovery writes it, and the next worker applies the job's policy."""

    kind: str
    reason: str
    backtrace: list[str] = field(default_factory=list)
    worker: str = ""
    duration: float = 0.0

    @property
    def is_failure(self) -> bool:
        return self.kind in (CRASHED, TIMED_OUT, CANCELLED)


class Metadata(NamedTuple):
    id: str | None = None
    attempt: int = 1
    deaths: int = 0  # Daemons or hosts that died under this job.
    interruption: Interruption | None = None
    unique: str | None = None  # "<lock>.<token>"
    names: Sequence[str | None] | None = None  # How the caller passed each argument, if any by keyword.
    error: str | None = None  # Why the last attempt failed.
    failed_attempt: int | None = None  # In a failure record. Whoever queues its payload again starts at 1.
    unknown: Mapping[str, Mapping[str, Any]] = MappingProxyType({})  # A later release's fields, by their key.

    def afresh(self) -> "Metadata":
        """Without the history of its runs, and without a lock."""
        return Metadata(id=self.id, names=self.names, unknown=self.unknown)


NO_METADATA = Metadata()
