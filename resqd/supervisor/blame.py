"""Decides what a worker's death means for each job that it was running."""

from resqd.slots import State
from resqd.supervisor import stacks
from resqd.supervisor.overseer import KILL_AFTER
from resqd.supervisor.recovery import Blame
from resqd.supervisor.worker import Lane, Worker
from resqd.units import format_duration
from resqd.wire import stamp
from resqd.wire.records import Failure


def assign(worker: Worker, died_at: float) -> dict[Lane, Blame]:
    """For each lane whose lease may still be open."""
    dumped = worker.slot_file.take_stacks()
    running = sum(lane.slot.state == State.RUNNING for lane in worker.lanes)
    blames = {}
    for lane in worker.lanes[: worker.slot_file.granted]:
        if lane.slot.state != State.CLOSED:
            kind, reason, is_death = _cause(worker, lane, running)
            frames = [] if kind == stamp.INTERRUPTED else stacks.backtrace(dumped, lane.slot.thread)
            backtrace = Failure.bounded("", "", frames).backtrace
            duration = round(max(0.0, died_at - lane.slot.started), 6)
            blames[lane] = Blame(stamp.Mark(kind, reason, backtrace, lane.id, duration), is_death)
    return blames


def _cause(worker: Worker, lane: Lane, running: int) -> tuple[str, str, bool]:
    slot = lane.slot
    how = (
        f"killed after {format_duration(KILL_AFTER)} more"
        if worker.kill_at
        else f"its worker {worker.ending}"
    )
    if slot.is_cancelled:
        return stamp.CANCELLED, f"cancelled by an operator; {how}", False
    if lane.is_overrunning:
        return (
            stamp.TIMED_OUT,
            f"timed out after {format_duration(slot.deadline - slot.started)}; {how}",
            False,
        )
    if worker.is_cut_short:
        return stamp.INTERRUPTED, "the daemon stopped before it finished", False
    if worker.kill_at:
        return stamp.INTERRUPTED, "its worker was killed over another job", False
    if running > 1:
        return stamp.INTERRUPTED, f"its worker {worker.ending} with {running} jobs running", True
    return stamp.CRASHED, f"the worker {worker.ending}", False
