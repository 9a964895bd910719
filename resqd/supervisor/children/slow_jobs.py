"""Shows slow jobs to operators, and takes back the batches that are stuck behind them.

Each worker has at most one such task under way, of a bounded size, however many jobs it runs.
"""

import json
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from resqd.errors import InvalidPayload
from resqd.ipc.slots import Cursor, State
from resqd.logs.output import job_fields
from resqd.model import ids
from resqd.store import Server, leases
from resqd.store.leases import Position, Shown
from resqd.supervisor.children.worker import ShownJob, WorkerHandle
from resqd.supervisor.threads.executor import RedisExecutor
from resqd.wire.payload import parse_ends, read_job
from resqd.wire.records import running_record

_MARGIN = 0.001  # For a lane's last write to reach this CPU.
_SHOW_AFTER = 0.25  # In a worker with many lanes, which has nothing to take back.
_SHOW_EVERY, _MOST_SHOWN = 0.1, 40


class _Slow(NamedTuple):
    lane: int
    cursor: Cursor
    started_at: float  # By the wall clock.

    @property
    def position(self) -> Position:
        return Position(str(self.lane), self.cursor.batch, self.cursor.position)


class SlowJobs:
    """One for each worker."""

    def __init__(self, worker: WorkerHandle, server: Server, executor: RedisExecutor, daemon: str) -> None:
        self._worker, self._server, self._executor, self._daemon = worker, server, executor, daemon
        self._attended: dict[int, Cursor] = {}
        self._is_under_way = False
        self._next_at = 0.0

    def look(self, working: list[tuple[int, float, float]], now: float) -> None:
        """`now` must have been read before the slots."""
        if self._is_under_way or now < self._next_at:
            return
        slot_file = self._worker.slot_file
        if self._worker.is_serial:
            slot = slot_file.slot(0)
            lanes = [0] if slot.state != State.IDLE and now > slot.stale_at + _MARGIN else []
        else:
            self._next_at = now + _SHOW_EVERY
            lanes = [
                lane for _, lane in sorted((at, lane) for lane, at, _ in working if at < now - _SHOW_AFTER)
            ]
        slow = []
        for slot in map(slot_file.slot, lanes):
            if (cursor := slot.cursor) != self._attended.get(slot.lane):
                slow.append(_Slow(slot.lane, cursor, time.time() - (now - slot.started)))
                if len(slow) == _MOST_SHOWN:
                    break
        if slow:
            self._is_under_way = True
            self._executor.submit(partial(self._attend, slow))

    def _attend(self, slow: list[_Slow]) -> None:
        worker = self._worker
        if worker.is_serial:
            cursor = slow[0].cursor
            # The batch's first job always starts, so it is never taken back.
            kept = max(cursor.position + (cursor.state >= State.RUNNING), 1)
            leases.trim(self._server, worker.id, slow[0].position, kept)
            worker.wake_pipe.wake()
        running = [one for one in slow if one.cursor.state == State.RUNNING]
        found = (
            leases.read_running(self._server, worker.id, [one.position for one in running]) if running else []
        )
        shown = [self._describe(one, *job) for one, job in zip(running, found, strict=False) if job]
        if any(shown):
            leases.show(self._server, worker.id, list(filter(None, shown)))
        left = running[len(found) :] if found else []
        self._attended |= {one.lane: one.cursor for one in slow if one not in left}
        self._is_under_way = False

    def _describe(self, slow: _Slow, queue: str, payload: bytes) -> Shown | None:
        worker, (batch, position, _) = self._worker, slow.cursor
        with suppress(InvalidPayload):
            job = read_job(
                parse_ends(payload), queue, ids.job_id(worker.slot_file.path.name, slow.lane, batch, position)
            )
            worker.shown[slow.lane] = ShownJob(slow.cursor, fields := job_fields(job))
            summary = json.dumps(fields | {"started_at": slow.started_at, "daemon": self._daemon})
            record = running_record(payload, job, slow.started_at)
            return Shown(str(slow.lane), batch, ids.lane_id(worker.id, slow.lane), record, summary)
        return None
