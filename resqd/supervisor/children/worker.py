"""The supervisor's handle on a worker process."""

import socket
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from resqd.ipc import messages
from resqd.ipc.messages import Message
from resqd.ipc.slots import Cursor, Phase, SlotFile, State
from resqd.ipc.wake_pipe import WakePipe
from resqd.logs import is_enabled
from resqd.model import ids
from resqd.supervisor.children.child import Child
from resqd.supervisor.loop import Loop
from resqd.system.processes import describe_exit

CLEAN_EXIT = describe_exit(0)


class ShownJob(NamedTuple):
    """Which job is at a cursor. That is known only of jobs that run long enough to be looked up."""

    cursor: Cursor
    fields: Mapping[str, object]


class Overrun(NamedTuple):
    cursor: Cursor
    since: float  # When the job was interrupted.


class WorkerHandle(Child):
    def __init__(
        self,
        loop: Loop,
        pool: str,
        lanes: int,
        wake_pipe: WakePipe,
        run_dir: Path,
        hear: Callable[[Message], object],
    ) -> None:
        super().__init__(loop, hear)
        self.pool, self.wake_pipe = pool, wake_pipe
        self.slot_file = SlotFile.create(run_dir / ids.token(), lanes)
        self.id = ""  # In Redis. The worker says it with its pid.
        self.busy = 0  # Lanes, when they were last looked at.
        self.shown: dict[int, ShownJob] = {}  # By lane, as are the overruns.
        self.overruns: dict[int, Overrun] = {}
        self.is_dismissed = False  # The supervisor ended it, so its exit is no failure.
        self.is_cut_short = False  # Its jobs were killed through no fault of their own.
        self.is_stillborn = False
        self.has_worked = False
        self.kill_at: float | None = None
        self.died_at = 0.0
        self._idle_since: float | None = None

    def fork_from(self, template: Child) -> None:
        try:
            with self._connecting() as (channel, output):
                name = self.slot_file.path.name.encode()
                socket.send_fds(template.channel.socket, [name], [channel, self._output, output])
        except OSError:
            self.slot_file.remove()
            raise

    def on_message(self, message: Message) -> None:
        if isinstance(message, messages.Hello):
            self.pid, self.id = message.pid, message.worker
        elif isinstance(message, messages.Retiring):
            self.nudge()  # It may have said so from a signal handler or a thread, while it sleeps.
        super().on_message(message)

    def on_hang_up(self) -> None:
        self.is_stillborn = self.pid is None
        self.slot_file.retiring = True  # It is exiting, or a job has closed its descriptors.

    def job_in(self, lane: int) -> Mapping[str, object] | None:
        shown = self.shown.get(lane)
        return shown.fields if shown and shown.cursor == self.slot_file.slot(lane).cursor else None

    def is_overrunning(self, lane: int) -> bool:
        return lane in self.overruns and self.overruns[lane].cursor == self.slot_file.slot(lane).cursor

    def output_fields(self) -> Mapping[str, object]:
        return (self.is_serial and self.job_in(0)) or super().output_fields()

    @property
    def is_serial(self) -> bool:
        return self.slot_file.lanes == 1

    @property
    def is_serving(self) -> bool:
        return not self.ending and not self.slot_file.retiring

    @property
    def is_crashed(self) -> bool:
        return self.ending not in (None, CLEAN_EXIT)

    @property
    def places(self) -> int:
        """How many jobs it may be running, or may still hold a lease for."""
        phase = self.slot_file.phase
        if phase == Phase.DRAINING:
            return self.slot_file.lanes_kept
        return 0 if phase == Phase.CLOSED else self.slot_file.granted

    def has_lingered(self, now: float, limit: float) -> bool:
        """Whether, retiring, it has had no job to finish for that long."""
        slots = (self.slot_file.slot(lane) for lane, _, _ in self.slot_file.working_lanes())
        if self._idle_since is None or any(slot.state == State.RUNNING for slot in slots):
            self._idle_since = now
        return now > self._idle_since + limit

    def wants_draining(self, now: float) -> bool:
        """The worker reads a short job's output itself, since only it knows whose that is."""
        if not self.is_serial or (slot := self.slot_file.slot(0)).state == State.IDLE:
            return True
        return bool(self.job_in(0)) or now > slot.started + 0.1 or not is_enabled("info")

    def end(self, ending: str) -> None:
        super().end(ending)
        self.died_at = time.monotonic()
        self.has_worked = any(self.slot_file.slot(lane).started for lane in range(self.slot_file.lanes_used))

    def nudge(self) -> None:
        self.channel.send(messages.SlotsChanged())

    def retire(self) -> None:
        if not self.slot_file.retiring:
            self.slot_file.retiring = True
            self.nudge()

    def dismiss(self) -> None:
        self.is_dismissed = True
        self.retire()
        if not self.is_ready:
            self.kill()

    def kill(self, why: str | None = None) -> None:
        self.is_stillborn = self.pid is None
        super().kill(why)
