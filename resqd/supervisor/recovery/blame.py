"""Decides what a worker's death means for each job that it was running."""

from dataclasses import replace

from resqd.ipc.slots import State
from resqd.model.units import format_duration
from resqd.supervisor.children.deadlines import KILL_AFTER
from resqd.supervisor.children.worker import LaneHandle, WorkerHandle
from resqd.supervisor.recovery import stacks
from resqd.wire import metadata
from resqd.wire.records import bounded_backtrace


def assign(worker: WorkerHandle) -> dict[LaneHandle, metadata.Interruption]:
    """For each lane whose lease may still be open."""
    dumped = worker.slot_file.take_stacks()
    suspects = _suspects(worker, stacks.crashed_thread(dumped))
    marks = {}
    for lane in worker.lanes[: worker.slot_file.granted]:
        if lane.slot.state != State.CLOSED:
            duration = round(max(0.0, worker.died_at - lane.slot.started), 6)
            mark = metadata.Interruption(*_cause(worker, lane, suspects), worker=lane.id, duration=duration)
            frames = stacks.backtrace(dumped, lane.slot.thread) if mark.is_failure else []
            marks[lane] = replace(mark, backtrace=bounded_backtrace(frames))
    return marks


def _suspects(worker: WorkerHandle, crashed_thread: int | None) -> list[LaneHandle]:
    """The lanes that may have cost the process its life."""
    running = [lane for lane in worker.lanes if lane.slot.state in (State.RUNNING, State.HELD)]
    if worker.kill_at:
        return [lane for lane in running if lane.is_overrunning]
    if worker.is_cut_short:
        return []
    return [lane for lane in running if lane.slot.thread == crashed_thread] or running


def _cause(worker: WorkerHandle, lane: LaneHandle, suspects: list[LaneHandle]) -> tuple[str, str]:
    slot = lane.slot
    how = (
        f"killed after {format_duration(KILL_AFTER)} more"
        if worker.kill_at
        else f"its worker {worker.ending}"
    )
    if slot.is_cancelled:
        return metadata.CANCELLED, f"cancelled by an operator; {how}"
    if lane.is_overrunning and (slot.is_at_fault or suspects == [lane]):
        return metadata.TIMED_OUT, f"timed out after {format_duration(slot.deadline - slot.started)}; {how}"
    if suspects == [lane]:
        return metadata.CRASHED, f"the worker {worker.ending}"
    if lane in suspects:
        return metadata.SUSPECT, f"its worker {worker.ending} with {len(suspects)} jobs running"
    if worker.is_cut_short:
        return metadata.INTERRUPTED, "the daemon stopped before it finished"
    return metadata.INTERRUPTED, f"its worker {worker.ending} over another job"
