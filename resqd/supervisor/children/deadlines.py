"""Watches the slots: takes back batches that are stuck behind a slow job, and enforces deadlines."""

import time
from contextlib import suppress
from functools import partial

from resqd import ipc
from resqd.errors import InvalidPayload
from resqd.ipc.slots import Cursor, State
from resqd.logs.output import job_fields
from resqd.model import ids
from resqd.store import Server, leases
from resqd.supervisor.children.worker import LaneHandle, Overrun, RunningJob, WorkerHandle
from resqd.supervisor.threads.executor import RedisExecutor
from resqd.wire.payload import skim
from resqd.wire.records import running_record

KILL_AFTER = 5.0  # From the exception in the job to the death of its process.
DUMP_TIME = 0.1  # For a worker to write its stacks.
_MARGIN = 0.001  # For a lane's last write to reach this CPU.
_THREAD_MARGIN = 0.25  # A thread's batch is one job, so there is nothing to take back, only to show.


class DeadlineMonitor:
    def __init__(self, server: Server, executor: RedisExecutor) -> None:
        self._server, self._executor = server, executor

    def watch(self, worker: WorkerHandle, now: float) -> int:
        """`now` must have been read before this call. Returns how many lanes are busy."""
        busy = 0
        margin = _MARGIN if len(worker.lanes) == 1 else _THREAD_MARGIN
        for lane in worker.lanes:
            slot = lane.slot
            if not slot.is_busy:
                continue
            busy += 1
            cursor = slot.cursor
            if now > slot.stale_at + margin and cursor != lane.attended:
                lane.attended = cursor
                self._executor.submit(
                    partial(self._attend, worker, lane, cursor, time.time() - (now - slot.started))
                )
            is_due = cursor.state >= State.RUNNING and (now > slot.deadline or slot.is_cancelled)
            if is_due and not (lane.overrun and lane.overrun.cursor == cursor):
                lane.overrun = Overrun(cursor, now)
                worker.retire()  # Its exit takes the job's subprocesses along.
                worker.signal(ipc.INTERRUPT)
        if busy and worker.slot_file.retiring:
            self._kill_if_stuck(worker, now)
        return busy

    def _kill_if_stuck(self, worker: WorkerHandle, now: float) -> None:
        """It is retiring, so it starts no other job, and its slots say afterwards what the kill hit."""
        if worker.kill_at is not None:
            if now >= worker.kill_at:
                worker.kill()
            return
        busy = [lane for lane in worker.lanes if lane.slot.state in (State.RUNNING, State.HELD)]
        if busy and all(lane.is_overrunning for lane in busy):
            last = max(lane.overrun.since for lane in busy if lane.overrun)
            if now >= last + KILL_AFTER - DUMP_TIME:
                worker.signal(ipc.DUMP_STACKS)
                worker.kill_at = now + DUMP_TIME

    def _attend(self, worker: WorkerHandle, lane: LaneHandle, cursor: Cursor, started_at: float) -> None:
        """A chore. The batch's first job always starts, so it is never taken back."""
        kept = max(cursor.position + (cursor.state >= State.RUNNING), 1)
        found = leases.trim(self._server, lane.id, cursor.batch, cursor.position, kept)
        if len(worker.lanes) == 1:
            worker.wake_pipe.wake()
        if not found or cursor.state != State.RUNNING:
            return
        queue, payload = found
        with suppress(InvalidPayload):
            job = skim(payload, queue, f"{ids.job_id_prefix(lane.id, cursor.batch)}{cursor.position}")
            lane.published = RunningJob(cursor, fields := job_fields(job))
            record = running_record(payload, job, started_at)
            leases.publish(self._server, lane.id, cursor.batch, record, fields | {"started_at": started_at})
