"""The state of the whole system."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from resqd.admin.queues import NOBODY, Queue
from resqd.model.status import DaemonStatus
from resqd.model.units import format_duration
from resqd.store import Server, job_lists

_OVERDUE = 60.0
_MOST_NAMED = 5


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
    daemons: list[DaemonStatus]
    totals: Totals | None = None  # None while Redis cannot be read.
    queues: list[Queue] = field(default_factory=list)  # The largest first.
    is_paused: bool = False
    is_healthy: bool = field(init=False)

    def __post_init__(self) -> None:
        self.problems = [*self.problems, *(one for daemon in self.daemons for one in daemon.problems())]
        self.is_healthy = not self.problems


def problems_in_redis(server: Server, queues: list[Queue]) -> Iterator[str]:
    """What keeps work from moving, other than a pause, a limit or busy workers."""
    if server.is_full():
        yield "Redis is full, so it refuses new jobs; raise maxmemory, or remove failed or queued jobs"
    if parked := job_lists.parked(server).size:
        yield f"{parked:,} writes of jobs wait for a key of the wrong type to be removed"
    if stuck := [queue.name for queue in queues if queue.size and NOBODY in str(queue.why)]:
        more = f" and {len(stuck) - _MOST_NAMED:,} more" if len(stuck) > _MOST_NAMED else ""
        yield f"jobs wait in queues that nobody serves: {', '.join(stuck[:_MOST_NAMED])}{more}"
    if (due := job_lists.first_due(server)) is not None and (late := server.now() - due) > _OVERDUE:
        yield f"delayed jobs are overdue by {format_duration(late)}"
