"""Answers requests that come through Redis, from `resqd cancel` and `resqd workers --stack` on any host."""

import threading
from functools import partial

from resqd import ipc
from resqd.logs import log
from resqd.store import Server, daemons
from resqd.supervisor.children.deadlines import DUMP_TIME
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.children.worker import LaneHandle, WorkerHandle
from resqd.supervisor.recovery import stacks


class Inbox:
    def __init__(self, server: Server, crew: ProcessTable) -> None:
        self._server, self._crew = server, crew

    def check(self) -> None:
        """From any thread."""
        self._crew.executor.submit(self._fetch)

    def _fetch(self) -> None:
        for request in daemons.take_requests(self._server, self._crew.daemon):
            self._crew.loop.call_soon(partial(self._handle, request))

    def _handle(self, request: ipc.Message) -> None:
        token = request["token"]
        for worker in self._crew.workers:
            for lane in worker.lanes if not worker.ending else ():
                if lane.id == request.get("worker"):
                    if request.get("action") == "stack":
                        worker.signal(ipc.DUMP_STACKS)
                        read = partial(self._read_stack, token, worker, lane)
                        threading.Timer(DUMP_TIME, self._crew.loop.call_soon, [read]).start()
                        return
                    if request.get("action") == "cancel" and self._cancel(lane, request.get("id")):
                        self._answer(token, found=True)
                        return
        self._answer(token, found=False)

    def _cancel(self, lane: LaneHandle, job_id: object) -> bool:
        published = lane.published
        if not published or not lane.job or published.fields["id"] != job_id:
            return False
        lane.slot.cancel(published.cursor)
        log.warning("job.cancelling", **published.fields)
        return True

    def _read_stack(self, token: str, worker: WorkerHandle, lane: LaneHandle) -> None:
        if worker.ending or worker.kill_at:
            self._answer(token, found=False)
        else:
            self._answer(
                token,
                found=True,
                backtrace=stacks.backtrace(worker.slot_file.take_stacks(), lane.slot.thread),
            )

    def _answer(self, token: str, **reply: object) -> None:
        self._crew.executor.submit(partial(daemons.answer, self._server, token, reply))
