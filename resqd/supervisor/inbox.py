"""Answers requests that come through Redis, from `resqd cancel` and `resqd workers --stack` on any host."""

import time
from functools import partial
from typing import Any

from resqd import ipc
from resqd.logs import log
from resqd.model import ids
from resqd.store import Server, daemons
from resqd.supervisor.children import deadlines
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.children.worker import WorkerHandle
from resqd.supervisor.loop import Loop
from resqd.supervisor.recovery.stacks import Dump
from resqd.supervisor.threads.executor import RedisExecutor


class Inbox:
    def __init__(
        self, server: Server, daemon: str, executor: RedisExecutor, loop: Loop, table: ProcessTable
    ) -> None:
        self._server, self._daemon, self._executor = server, daemon, executor
        self._loop, self._table = loop, table

    def check(self) -> None:
        """From any thread."""
        self._executor.submit(self._fetch)

    def _fetch(self) -> None:
        for request in daemons.take_requests(self._server, self._daemon):
            self._loop.call_soon(partial(self._handle, request))

    def _handle(self, request: dict[str, Any]) -> None:
        token, found = request["token"], self._find(request.get("worker"), request.get("id"))
        if found and request.get("action") == "stack":
            worker, lane = found
            worker.slot_file.slot(lane).ask_for_stack()
            worker.signal(ipc.DUMP_STACKS)
            self._loop.call_later(deadlines.DUMP_TIME, partial(self._read_stack, token, worker, lane))
        elif found and request.get("action") == "cancel":
            worker, lane = found
            worker.slot_file.slot(lane).cancel(worker.shown[lane].cursor)
            if worker.slot_file.slot(lane).is_cancelled:
                deadlines.interrupt(worker, [lane], time.monotonic())
            log.warning("job.cancelling", **worker.shown[lane].fields)
            self._answer(token, found=True)
        else:
            self._answer(token, found=False)

    def _find(self, lane_id: object, job_id: object) -> tuple[WorkerHandle, int] | None:
        for worker in self._table.workers:
            for lane, shown in list(worker.shown.items()) if not worker.ending else ():
                if (
                    shown.fields["id"] == job_id
                    and ids.lane_id(worker.id, lane) == lane_id
                    and worker.job_in(lane)
                ):
                    return worker, lane
        return None

    def _read_stack(self, token: str, worker: WorkerHandle, lane: int) -> None:
        if worker.ending or worker.kill_at:
            self._answer(token, found=False)
        else:
            dump = Dump(worker.slot_file.take_stacks())
            self._answer(
                token, found=True, backtrace=dump.backtrace(worker.slot_file.slot(lane).thread, lane)
            )

    def _answer(self, token: str, **reply: object) -> None:
        self._executor.submit(partial(daemons.answer, self._server, token, reply))
