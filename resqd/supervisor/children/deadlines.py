"""Watches the slots for jobs that are past their deadlines, or cancelled, and ends them."""

from collections.abc import Iterable

from resqd import ipc
from resqd.ipc.slots import WORKING
from resqd.supervisor.children.worker import Overrun, WorkerHandle

KILL_AFTER = 5.0  # From the exception in the job to the death of its process.
DUMP_TIME = 0.1  # For a worker to write its stacks.
_ANSWER_TIME = 0.5  # For a worker to say that it has interrupted the job.


def enforce(worker: WorkerHandle, working: list[tuple[int, float, float]], now: float) -> None:
    """`working` is from `SlotFile.working_lanes`, and `now` was read before it."""
    overdue = [lane for lane, _, deadline in working if deadline < now]
    interrupt(worker, [lane for lane in overdue if worker.slot_file.slot(lane).deadline < now], now)
    worker.overruns = {
        lane: overrun for lane, overrun in worker.overruns.items() if worker.is_overrunning(lane)
    }

    # The worker itself retires after an interruption, unless that cleanly ends an async job.
    for lane, overrun in worker.overruns.items():
        patience = KILL_AFTER - 2 * DUMP_TIME if worker.slot_file.slot(lane).is_at_fault else _ANSWER_TIME
        if now > overrun.since + patience:
            worker.retire()
    if working and worker.slot_file.retiring:
        _kill_if_stuck(worker, [lane for lane, _, _ in working], now)


def interrupt(worker: WorkerHandle, lanes: Iterable[int], now: float) -> None:
    cursors = {lane: worker.slot_file.slot(lane).cursor for lane in lanes if not worker.is_overrunning(lane)}
    if new := {lane: Overrun(cursor, now) for lane, cursor in cursors.items() if cursor.state in WORKING}:
        worker.overruns |= new
        worker.signal(ipc.INTERRUPT)


def _kill_if_stuck(worker: WorkerHandle, lanes: list[int], now: float) -> None:
    """It is retiring, so it claims no other job, and its slots say afterwards what the kill hit."""
    if worker.kill_at is not None:
        if now >= worker.kill_at:
            worker.kill()
        return
    latest = max(worker.overruns[lane].since if lane in worker.overruns else now for lane in lanes)
    if now >= latest + KILL_AFTER - DUMP_TIME:
        for lane in lanes:
            worker.slot_file.slot(lane).ask_for_stack()
        worker.signal(ipc.DUMP_STACKS)
        worker.kill_at = now + DUMP_TIME
