"""A worker process, from its fork to its exit."""

import os
import threading
from typing import NoReturn

from resqd.logs.tracebacks import report
from resqd.system import processes
from resqd.worker import lifecycle
from resqd.worker.context import Shared
from resqd.worker.fork_per_job import ForkPerJob
from resqd.worker.lane import Lane


class Worker:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._lanes: list[Lane] = []
        self._forker = ForkPerJob(shared, self._interrupt) if shared.forks_per_job else None

    def run(self) -> NoReturn:
        shared = self._shared
        processes.set_title(f"resqd: worker {shared.spec['pool']}")
        shared.slot_file.lock()
        shared.slot_file.lineage = os.getpgrp(), os.getsid(0)
        shared.capture.on_broken = lambda: shared.claims.retire("a job closed the log's descriptor")
        if self._forker:
            self._forker.prepare()
        else:
            lifecycle.enter(shared, self._interrupt)
        shared.channel.send("ready")
        self._run_lanes()
        shared.wake_pipe.wake()  # In case the last ring was meant for this process.
        if self._forker:
            os._exit(0)  # Only its children have run job code.
        lifecycle.leave(shared)

    def _run_lanes(self) -> None:
        threads = []
        for index in range(self._shared.pool.threads):
            self._shared.claims.await_grant(index)
            if self._shared.pool.threads == 1:
                self._run_lane(index)  # On the main thread, where a signal can interrupt a blocking call.
            else:
                threads.append(threading.Thread(target=self._run_lane, args=[index], name=f"resqd {index}"))
                threads[-1].start()
        for thread in threads:
            thread.join()

    def _run_lane(self, index: int) -> None:
        self._lanes.append(lane := Lane(self._shared, index, self._forker))
        try:
            lane.run()
        except BaseException as error:
            # A job broke something that the lane needs. The supervisor settles its lease from its slot.
            report(self._shared.channel, error)
            self._shared.claims.retire("broken")

    def _interrupt(self) -> None:
        for lane in self._lanes:
            lane.performer.runner.interrupt_if_due()
