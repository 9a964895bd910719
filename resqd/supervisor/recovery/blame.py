"""Decides what a worker's death means for each job that it was running. This is a pure function."""

from dataclasses import dataclass, field

from resqd.model.metadata import CANCELLED, CRASHED, INTERRUPTED, SUSPECT, TIMED_OUT, Interruption
from resqd.model.units import format_duration
from resqd.supervisor.children.deadlines import KILL_AFTER
from resqd.supervisor.recovery import stacks
from resqd.wire.records import bounded_backtrace


@dataclass(frozen=True)
class WorkingLane:
    lane: int
    thread: int = 0
    ran_for: float = 0.0
    timeout: float = 0.0
    is_overrunning: bool = False  # The supervisor had asked for it to be interrupted.
    is_at_fault: bool = False  # The worker had said that no other job held it up.
    is_cancelled: bool = False


@dataclass(frozen=True)
class Death:
    worker: str
    ending: str  # Such as "was killed by SIGKILL".
    lanes: list[WorkingLane] = field(default_factory=list)
    was_stuck: bool = False  # The supervisor killed it over jobs that would not end.
    was_cut_short: bool = False  # The supervisor killed it because the daemon was stopping.
    dumped: str = ""  # The stack traces that it left.


def assign(death: Death) -> dict[int, Interruption]:
    """For each lane that was working."""
    dump = stacks.Dump(death.dumped)
    suspects = {lane.lane for lane in _suspects(death, dump.crashed_thread)}
    found = {}
    for lane in death.lanes:
        kind, reason = _cause(death, lane, suspects)
        frames = dump.backtrace(lane.thread, lane.lane) if Interruption(kind, reason).is_failure else []
        found[lane.lane] = Interruption(
            kind, reason, bounded_backtrace(frames), death.worker, round(lane.ran_for, 6)
        )
    return found


def _suspects(death: Death, crashed_thread: int | None) -> list[WorkingLane]:
    """The lanes that may have cost the process its life."""
    if death.was_stuck:
        return [lane for lane in death.lanes if lane.is_overrunning]
    if death.was_cut_short:
        return []
    return [lane for lane in death.lanes if lane.thread == crashed_thread] or death.lanes


def _cause(death: Death, lane: WorkingLane, suspects: set[int]) -> tuple[str, str]:
    how = (
        f"killed after {format_duration(KILL_AFTER)} more"
        if death.was_stuck
        else f"its worker {death.ending}"
    )
    is_only_suspect = len(suspects) == 1 and lane.lane in suspects
    if lane.is_cancelled:
        return CANCELLED, f"cancelled by an operator; {how}"
    if lane.is_overrunning and (lane.is_at_fault or is_only_suspect):
        return TIMED_OUT, f"timed out after {format_duration(lane.timeout)}; {how}"
    if is_only_suspect:
        return CRASHED, f"the worker {death.ending}"
    if lane.lane in suspects:
        return SUSPECT, f"its worker {death.ending} with {len(suspects)} jobs running"
    if death.was_cut_short:
        return INTERRUPTED, "the daemon stopped before it finished"
    return INTERRUPTED, f"its worker {death.ending} over another job"
