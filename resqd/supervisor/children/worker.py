"""The supervisor's handle on a worker process and its lanes."""

import socket
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from resqd import ipc
from resqd.ipc.slots import Cursor, Slot, SlotFile, State
from resqd.logs import is_enabled
from resqd.model import ids
from resqd.supervisor.children.child import Child
from resqd.supervisor.loop import Loop
from resqd.system.processes import describe_exit

CLEAN_EXIT = describe_exit(0)


class RunningJob(NamedTuple):
    """Which job is at a place. It is known only of jobs that run long enough to look them up."""

    cursor: Cursor
    fields: Mapping[str, object]


class Overrun(NamedTuple):
    cursor: Cursor
    since: float  # When it was interrupted.


@dataclass(eq=False)
class LaneHandle:
    id: str
    slot: Slot
    attended: Cursor | None = None
    published: RunningJob | None = None
    overrun: Overrun | None = None

    @property
    def job(self) -> Mapping[str, object] | None:
        published = self.published
        return published.fields if published and published.cursor == self.slot.cursor else None

    @property
    def is_overrunning(self) -> bool:
        return self.overrun is not None and self.overrun.cursor == self.slot.cursor


class WorkerHandle(Child):
    def __init__(
        self,
        loop: Loop,
        pool: str,
        threads: int,
        wake_pipe: ipc.WakePipe,
        run_dir: Path,
        hear: Callable[[ipc.Message], object],
    ) -> None:
        super().__init__(loop, hear)
        self.pool, self.wake_pipe = pool, wake_pipe
        self.slot_file = SlotFile.create(run_dir / ids.token(), threads)
        self.lanes: list[LaneHandle] = []
        self.is_dismissed = False  # The supervisor ended it, so its exit is no failure.
        self.is_cut_short = False  # Its jobs were killed through no fault of their own.
        self.is_stillborn = False
        self.has_worked = False
        self.kill_at: float | None = None
        self.died_at = 0.0
        self.recover_at: float | None = None
        self._idle_since: float | None = None

    def fork_from(self, template: Child) -> None:
        try:
            with self._connecting() as (channel, output):
                name = self.slot_file.path.name.encode()
                socket.send_fds(template.channel.socket, [name], [channel, self._output, output])
        except OSError:
            self.slot_file.remove()
            raise

    def on_message(self, message: ipc.Message) -> None:
        if message["kind"] == "hello":
            self.pid = message["pid"]
            self.lanes = list(map(LaneHandle, message["lanes"], self.slot_file.slots))
        elif message["kind"] == "retiring":
            self.nudge()
        super().on_message(message)

    def on_hang_up(self) -> None:
        self.is_stillborn = self.pid is None
        self.slot_file.retire()  # It is exiting, or a job has closed its descriptors.

    def output_fields(self) -> Mapping[str, object]:
        return (len(self.lanes) == 1 and self.lanes[0].job) or super().output_fields()

    @property
    def is_serving(self) -> bool:
        return not self.ending and not self.slot_file.retiring

    @property
    def is_crashed(self) -> bool:
        return self.ending not in (None, CLEAN_EXIT)

    @property
    def places(self) -> int:
        """How many jobs it may be running, or may still hold a lease for."""
        if self.is_serving:
            return self.slot_file.granted
        return sum(lane.slot.state != State.CLOSED for lane in self.lanes[: self.slot_file.granted])

    def has_lingered(self, now: float, limit: float) -> bool:
        """Whether, retiring, it has had no job to finish for that long."""
        if self._idle_since is None or any(lane.slot.state == State.RUNNING for lane in self.lanes):
            self._idle_since = now
        return now > self._idle_since + limit

    def wants_draining(self, now: float) -> bool:
        """The worker reads a short job's output itself, since only it knows whose that is."""
        if len(self.lanes) != 1 or not (slot := self.lanes[0].slot).is_busy:
            return True
        return bool(self.lanes[0].job) or now > slot.started + 0.1 or not is_enabled("info")

    def end(self, ending: str) -> None:
        super().end(ending)
        self.died_at = time.monotonic()
        self.has_worked = any(lane.slot.started for lane in self.lanes)

    def nudge(self) -> None:
        self.channel.send("orders")

    def retire(self) -> None:
        if not self.slot_file.retiring:
            self.slot_file.retire()
            self.nudge()

    def dismiss(self) -> None:
        self.is_dismissed = True
        self.retire()
        if not self.is_ready:
            self.kill()

    def kill(self, why: str | None = None) -> None:
        self.is_stillborn = self.pid is None
        super().kill(why)
