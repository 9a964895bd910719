"""What the supervisor shares with all the workers of a pool, through every reload."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from resqd import ipc
from resqd.ipc.active_queues import ActiveQueues
from resqd.ipc.wake_pipe import WakePipe
from resqd.system import processes


class PoolLink(NamedTuple):
    wake_pipe: WakePipe  # Wakes one of its idle workers.
    queues_file: int

    @classmethod
    def create(cls) -> "PoolLink":
        link = cls(WakePipe.create(), processes.memory_file("resqd queues"))
        link.active_queues([]).write(None)
        return link

    def active_queues(self, patterns: Sequence[str]) -> ActiveQueues:
        return ActiveQueues(self.queues_file, patterns)

    def descriptors(self) -> dict[int, int]:
        """By the numbers under which a template gets them."""
        return {
            ipc.WAKE_READ_FD: self.wake_pipe.read_fd,
            ipc.WAKE_WRITE_FD: self.wake_pipe.write_fd,
            ipc.ACTIVE_QUEUES_FD: self.queues_file,
        }

    def close(self) -> None:
        for descriptor in self.descriptors().values():
            os.close(descriptor)
