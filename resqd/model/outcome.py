"""The ways in which a job's run, or its life, ends."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["fail", "retry", "snooze", "postpone", "remove"]


@dataclass(frozen=True)
class Outcome:
    """Any ending but success, for which a count is enough. `finish` in lua/lib/finish.lua carries it out."""

    kind: Kind
    data: bytes = b""  # The record for the failed list, or the payload that runs next.
    delay: float = 0.0  # Until that payload runs.


REMOVED = Outcome("remove")
