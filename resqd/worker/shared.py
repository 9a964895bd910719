"""What the lanes of one worker process have in common."""

import mmap
import sys
from pathlib import Path

from resqd.config import Config
from resqd.ipc import BELL_READ_FD, BELL_WRITE_FD, Bell, Channel, Spec
from resqd.slots import SlotFile
from resqd.store import Server
from resqd.worker.capture import Capture
from resqd.worker.catalog import Catalog
from resqd.worker.gate import Gate
from resqd.worker.menu import Menu
from resqd.worker.outcomes import Reporter
from resqd.worker.plans import QueuePlans


class Shared:
    catalog: Catalog

    def __init__(
        self,
        spec: Spec,
        config: Config,
        server: Server,
        capture: Capture,
        channel: Channel,
        slot_file: SlotFile,
    ) -> None:
        self.spec, self.config, self.server = spec, config, server
        self.capture, self.channel, self.slot_file = capture, channel, slot_file
        self.pool = config.pool[spec["pool"]]
        self.bell = Bell(BELL_READ_FD, BELL_WRITE_FD)
        self.gate = Gate(slot_file, channel, self.bell)
        self.menu = Menu(config, spec["pool"], server)
        self.reporter = Reporter(config.log.args)
        self.jobs_left = self.pool.max_jobs or sys.maxsize
        self._plans: dict[str, QueuePlans] = {}
        self._unusable: set[str] = set()

    def plans(self, queue: str) -> QueuePlans:
        if queue not in self._plans:
            self._plans[queue] = QueuePlans(queue, self.catalog, self.config)
        return self._plans[queue]

    def spend(self, queue: str, jobs: int) -> None:
        self.menu.charge(queue, jobs)
        self.jobs_left = max(0, self.jobs_left - jobs)
        if not self.jobs_left:
            self.gate.retire("max_jobs")
        elif self.pool.max_memory and _resident_bytes() > self.pool.max_memory:
            self.gate.retire("max_memory")

    def report_unusable(self, queue: str) -> None:
        if queue not in self._unusable:
            self._unusable.add(queue)
            self.channel.send("unusable", queue=queue)


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
