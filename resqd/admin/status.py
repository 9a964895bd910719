"""The state of the whole system."""

from dataclasses import dataclass, field

from resqd.admin.daemons import Daemon
from resqd.admin.queues import Queue


@dataclass
class Totals:
    processed: int  # Resque's count of runs, by any worker, ever.
    errors: int  # Resque's count of those that ended in the failed list.
    queued: int
    running: int  # Also the jobs that are too short to be listed.
    delayed: int
    failed: int  # In the failed list now.


@dataclass
class Status:
    problems: list[str]
    daemons: list[Daemon]
    totals: Totals | None = None  # None while Redis cannot be read.
    queues: list[Queue] = field(default_factory=list)  # The largest first.
    is_paused: bool = False
    is_healthy: bool = field(init=False)

    def __post_init__(self) -> None:
        self.problems = [*self.problems, *(one for daemon in self.daemons for one in daemon.problems())]
        self.is_healthy = not self.problems
