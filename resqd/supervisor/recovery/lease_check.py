"""Mends this daemon's leases after Redis has gone back to an older state, or come back empty.

A busy lane mends its own with its next claim. That leaves those of idle lanes, and of workers that are gone.
"""

from functools import partial

from resqd.ipc.slots import State
from resqd.store import Server, leases
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.recovery import closing
from resqd.wire.metadata import INTERRUPTED, Interruption


class LeaseCheck:
    def __init__(self, server: Server, crew: ProcessTable) -> None:
        self._server, self._crew = server, crew
        self._is_due = False
        self.dead_after = 0.0

    def request(self) -> None:
        """From any thread."""
        if not self._is_due:
            self._is_due = True
            self._crew.executor.submit(self._read)

    def _read(self) -> None:
        self._is_due = False
        # Redis is read before the lanes are listed, so a worker that has just started is never unknown.
        stored = leases.batch_numbers(self._server, self._crew.daemon)
        self._crew.loop.call_soon(partial(self._compare, stored))

    def _compare(self, stored: dict[str, int]) -> None:
        for worker in self._crew.workers:
            for lane in worker.lanes:
                cursor, batch = lane.slot.cursor, stored.pop(lane.id, -1)
                if worker.is_serving and cursor.state == State.IDLE and batch < cursor.batch:
                    self._crew.executor.submit(partial(self._catch_up, lane.id, cursor.batch))
        for lane_id in stored:
            mark = Interruption(INTERRUPTED, "Redis went back to a time when it was running", worker=lane_id)
            self._crew.executor.submit(partial(closing.recover, self._server, lane_id, None, mark))

    def _catch_up(self, lane_id: str, batch: int) -> None:
        """Repeat the lane's last claim, which found nothing. That returns whatever the lease still holds."""
        leases.register(self._server, lane_id, self._crew.daemon, batch, self.dead_after)
        leases.claim(self._server, lane_id, batch, 0, leases.Sources.of([]), leases.Ending())
