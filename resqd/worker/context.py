"""What the lanes of one worker process have in common."""

import atexit
import mmap
import os
import sys
from pathlib import Path

from resqd import config
from resqd.ipc import WAKE_READ_FD, WAKE_WRITE_FD, Channel, Spec, WakePipe
from resqd.ipc.slots import SlotFile
from resqd.logs.capture import Capture
from resqd.model import ids
from resqd.store import Server
from resqd.worker import open_files
from resqd.worker.claim_control import ClaimControl
from resqd.worker.loading import catalog, green_threads
from resqd.worker.loading.preloading import Preload
from resqd.worker.plans import QueuePlans
from resqd.worker.queue_order import QueueOrder
from resqd.worker.retrying import Reporter


class Shared:
    """Built in the template, which saves each worker time and memory. A worker adds its part in `attach`."""

    jobs: catalog.Catalog
    slot_file: SlotFile
    gate: ClaimControl
    forks_per_job: bool
    lane_ids: list[str]

    def __init__(self, spec: Spec, channel: Channel) -> None:
        self.spec, self.channel = spec, channel
        self.config = config.parse(spec["table"], Path(spec["file"]))
        self.capture = Capture(self.config.log.level, spec["log_style"])
        self.server = Server(self.config.redis)
        self.pool = self.config.pool[spec["pool"]]
        self.wake_pipe = WakePipe(WAKE_READ_FD, WAKE_WRITE_FD)
        self.queue_order = QueueOrder(self.config, spec["pool"], self.server)
        self.reporter = Reporter(self.config.log.args)
        self.jobs_left = self.pool.max_jobs or sys.maxsize
        self.preload = Preload()
        self.is_loaded = False
        self.was_interrupted = False  # A job has timed out or been cancelled in this process.
        self._plans: dict[str, QueuePlans] = {}
        self._unusable: set[str] = set()

    def load(self) -> None:
        # Exit hooks run in reverse order, so these come after the job code's.
        atexit.register(self.capture.flush, None)
        atexit.register(open_files.flush, is_last=True)
        self.jobs, self.is_loaded = catalog.load(self.config, self.spec), True
        green_threads.refuse(self.pool.threads)
        self.capture.flush(None)
        self.channel.send("loaded", **self.jobs.describe())
        for name, handler in self.jobs.handlers.items():
            self.plans(handler.queue)[name]

    def attach(self, slot_file: str) -> None:
        self.forks_per_job = self.is_loaded and self.pool.max_jobs == self.pool.threads == 1
        self.slot_file = SlotFile(Path(self.spec["run_dir"], slot_file))
        self.claims = ClaimControl(self.slot_file, self.channel, self.wake_pipe)
        lanes = range(self.pool.threads)
        self.lane_ids = [ids.worker_id(os.getpid(), slot_file, lane, self.pool.queues) for lane in lanes]
        self.channel.send("hello", pid=os.getpid(), lanes=self.lane_ids)

    def plans(self, queue: str) -> QueuePlans:
        if queue not in self._plans:
            self._plans[queue] = QueuePlans(queue, self.jobs, self.config)
        return self._plans[queue]

    def spend(self, queue: str, jobs: int) -> None:
        self.queue_order.charge(queue, jobs)
        if self.forks_per_job:
            return
        self.jobs_left = max(0, self.jobs_left - jobs)
        if not self.jobs_left:
            self.claims.retire("max_jobs")
        elif self.pool.max_memory and _resident_bytes() > self.pool.max_memory:
            self.claims.retire("max_memory")

    def report_unusable(self, queue: str) -> None:
        if queue not in self._unusable:
            self._unusable.add(queue)
            self.channel.send("unusable", queue=queue)


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
