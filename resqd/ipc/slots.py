"""The memory that a worker process shares with its supervisor, in a file that outlives both.

The file has a header, a slot for each of the worker's lanes, and after them whatever stack traces the
worker has dumped. Each word has only one writer.
"""

import fcntl
import json
import math
import mmap
import os
from bisect import bisect_left
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from time import monotonic
from typing import NamedTuple, Self

from resqd.model.outcome import Outcome
from resqd.model.status import BUCKETS, OUTCOMES

FORMAT = 2
STALE_AFTER = 0.020

# In 64-bit words, for each format: the header's size and a slot's. Recovery reads only words that both have.
_SIZES = {1: (8, 32), 2: (32, 8)}
_FORMAT, _LANES = 0, 1
_SECONDS, _COUNTS = 15, 16
_HISTOGRAM = _COUNTS + len(OUTCOMES)
_CURSOR, _DEADLINE, _STARTED, _STALE_AT, _CANCEL, _THREAD, _AT_FAULT, _WANTS_STACK = range(8)
_POSITION_SHIFT, _BATCH_SHIFT = 4, 20


class State(IntEnum):
    IDLE = 1
    BETWEEN = 2  # Claiming, or about to start the job at its position.
    RUNNING = 3
    UNSENT = 4  # The job at its position ended badly, and that is not yet in Redis.
    ENDED = 6  # Likewise, but its failure hooks are over too, so the lane runs nothing. Format 1 used 5.


class Phase(IntEnum):
    STARTING = 0
    REGISTERED = 1
    DRAINING = 2  # It will claim no more, and `lanes_kept` says how many jobs it still has.
    CLOSED = 3  # Its lease is gone.


WORKING = (State.RUNNING, State.UNSENT)
_STATES = (State.IDLE, State.IDLE, State.BETWEEN, *WORKING, State.IDLE, State.ENDED)
_BETWEEN, _RUNNING = int(State.BETWEEN), int(State.RUNNING)  # Faster than the enum.


class Cursor(NamedTuple):
    """Where a lane is. Every job of the batch before `position` has succeeded."""

    batch: int
    position: int
    state: State


class Slot:
    """One lane's words. The batch, position and state are one, stored last, so no reader sees half a step."""

    __slots__ = ("_at", "_base", "_path", "_stop_at", "_times", "_words", "lane")

    def __init__(
        self, words: "memoryview[int]", times: "memoryview[float]", at: int, lane: int, path: Path
    ) -> None:
        self._words, self._times, self._at, self.lane, self._path = words, times, at, lane, path
        self._base = 0
        self._stop_at = 0.0  # Never later than the shared time, which the supervisor goes by.

    # The lane's side.

    def begin_claim(self) -> None:
        self._times[self._at + _STALE_AT] = self._times[self._at + _DEADLINE] = math.inf
        if self.state == State.IDLE:
            self.set_state(State.BETWEEN)

    def begin_batch(self, number: int) -> float:
        now = monotonic()
        self._times[self._at + _STALE_AT] = self._stop_at = now + STALE_AFTER
        self._base = number << _BATCH_SHIFT
        self._words[self._at] = self._base | _BETWEEN
        return now

    def begin_job(self, position: int, timeout: float) -> bool:
        """Returns False if the batch is stale, for then the supervisor may have taken the job back.

        The lane writes its cursor and then reads the clock; the supervisor reads the clock and then the
        cursor. So whichever comes second sees what the other did.
        """
        times, at, cursor = self._times, self._at, self._base | position << _POSITION_SHIFT
        times[at + _STARTED] = started = monotonic()
        times[at + _DEADLINE] = started + timeout
        self._words[at] = cursor | _RUNNING
        if position and monotonic() > self._stop_at:
            self._words[at] = cursor | _BETWEEN
            return False
        return True

    def begin_only_job(self, number: int, timeout: float, thread: int) -> None:
        """For a batch of one job, which cannot go stale."""
        times, at = self._times, self._at
        times[at + _STARTED] = started = monotonic()
        times[at + _DEADLINE] = started + timeout
        self._words[at + _THREAD] = thread
        self._base = number << _BATCH_SHIFT
        self._words[at] = self._base | _RUNNING

    def succeed(self, position: int) -> float:
        """Writes the completion mark. Returns how long the job took."""
        words, times = self._words, self._times
        words[self._at] = self._base | (position + 1) << _POSITION_SHIFT | _BETWEEN
        elapsed = monotonic() - times[self._at + _STARTED]
        words[_COUNTS] += 1  # As `count` does. The call would cost a no-op job a twentieth of its time.
        words[_HISTOGRAM + bisect_left(BUCKETS, elapsed)] += 1
        times[_SECONDS] += elapsed
        return elapsed

    def count(self, outcome: str, elapsed: float) -> None:
        self._words[_COUNTS + OUTCOMES.index(outcome)] += 1
        self._words[_HISTOGRAM + bisect_left(BUCKETS, elapsed)] += 1
        self._times[_SECONDS] += elapsed

    def keep_unsent(self, outcome: Outcome) -> None:
        """Keep a bad ending where recovery finds it."""
        header = json.dumps([self.cursor.batch, outcome.kind, outcome.delay, len(outcome.data)]).encode()
        # If the disk is full and this process dies now, the job counts as having crashed it.
        with suppress(OSError):
            # The file is not truncated, which would make some file systems flush.
            descriptor = os.open(self._path.with_suffix(f".{self.lane}"), os.O_WRONLY | os.O_CREAT, 0o600)
            with open(descriptor, "wb") as file:
                file.writelines([header, b"\n", outcome.data])
        self.allow(math.inf)
        self.set_state(State.UNSENT)

    def allow(self, seconds: float) -> None:
        self._times[self._at + _DEADLINE] = monotonic() + seconds

    def set_state(self, state: State) -> None:
        self._words[self._at] = self._words[self._at] & ~15 | state

    def end_batch_early(self) -> None:
        self._stop_at = 0.0

    def admit_fault(self) -> None:
        """The job is overdue on its own account, not because another holds the GIL or the event loop."""
        self._words[self._at + _AT_FAULT] = self._words[self._at]

    # Both sides.

    @property
    def cursor(self) -> Cursor:
        word = self._words[self._at]
        return Cursor(word >> _BATCH_SHIFT, word >> _POSITION_SHIFT & 0xFFFF, _STATES[word & 15])

    @property
    def state(self) -> State:
        return _STATES[self._words[self._at] & 15]

    @property
    def started(self) -> float:
        return self._times[self._at + _STARTED]

    @property
    def deadline(self) -> float:
        return self._times[self._at + _DEADLINE]

    @property
    def stale_at(self) -> float:
        return self._times[self._at + _STALE_AT]

    @property
    def thread(self) -> int:
        """The thread that runs the job's code."""
        return self._words[self._at + _THREAD]

    @thread.setter
    def thread(self, ident: int) -> None:
        self._words[self._at + _THREAD] = ident

    @property
    def is_cancelled(self) -> bool:
        return self._is_now(_CANCEL)

    @property
    def is_at_fault(self) -> bool:
        return self._is_now(_AT_FAULT)

    @property
    def wants_stack(self) -> bool:
        return self._is_now(_WANTS_STACK)

    # The supervisor's side.

    def cancel(self, at: Cursor) -> None:
        self._words[self._at + _CANCEL] = at.batch << _BATCH_SHIFT | at.position << _POSITION_SHIFT | _RUNNING

    def ask_for_stack(self) -> None:
        self._words[self._at + _WANTS_STACK] = self._words[self._at]

    def unsent(self) -> Outcome | None:
        try:
            header, _, data = self._path.with_suffix(f".{self.lane}").read_bytes().partition(b"\n")
            batch, kind, delay, size = json.loads(header)
        except (OSError, ValueError):
            return None
        return Outcome(kind, data[:size], delay) if batch == self.cursor.batch and len(data) >= size else None

    def _is_now(self, word: int) -> bool:
        """Such a word holds the cursor to which it applies, so it never needs clearing."""
        return self._words[self._at + word] == self._words[self._at] != 0


class _HeaderWord:
    def __init__(self, index: int) -> None:
        self._index = index

    def __get__(self, file: "SlotFile", _kind: object = None) -> int:
        return file.words[self._index]

    def __set__(self, file: "SlotFile", value: int) -> None:
        file.words[self._index] = value


class SlotFile:
    # The supervisor's orders.
    granted = _HeaderWord(2)  # How many jobs may run at once.
    paused = _HeaderWord(3)
    retiring = _HeaderWord(4)  # The worker may set this one too.
    check_ins = _HeaderWord(7)  # When this grows, the worker makes sure that Redis still has its lease.
    # What the worker says.
    group = _HeaderWord(5)
    session = _HeaderWord(6)
    phase = _HeaderWord(8)
    lanes_used = _HeaderWord(9)  # No later lane has ever had a job.
    lanes_kept = _HeaderWord(10)

    def __init__(self, path: Path) -> None:
        """Open one that exists. Raises OSError or ValueError if it is missing or not whole."""
        self.path = path
        self.file = open(os.open(path, os.O_RDWR | os.O_APPEND), "ab", buffering=0)  # noqa: SIM115
        version, self.lanes = memoryview(os.pread(self.file.fileno(), 16, 0).ljust(16)).cast("Q")
        if version not in _SIZES:
            raise ValueError(f"{path} is not a slot file in a known format")
        self._header_words, self._slot_words = _SIZES[version]
        self._size = _size(version, self.lanes)
        self._map = mmap.mmap(self.file.fileno(), self._size)
        self.words, self._times = memoryview(self._map).cast("Q"), memoryview(self._map).cast("d")

    @classmethod
    def create(cls, path: Path, lanes: int) -> Self:
        # Written out in full: touching a hole on a full disk would be a SIGBUS, not an error.
        content = memoryview(bytearray(_size(FORMAT, lanes))).cast("Q")
        content[_FORMAT], content[_LANES] = FORMAT, lanes
        try:
            path.write_bytes(content)
            return cls(path)
        except OSError:
            path.unlink(missing_ok=True)
            raise

    def slot(self, lane: int) -> Slot:
        return Slot(self.words, self._times, self._header_words + lane * self._slot_words, lane, self.path)

    def working_lanes(self) -> list[tuple[int, float, float]]:
        """Each lane that is running a job or its failure hooks, with its start and its deadline.

        This is quick for thousands of lanes, but not one moment's view: ask the slot before acting.
        """
        first, step = self._header_words, self._slot_words
        end = first + self.lanes_used * step
        cursors = self.words[first:end:step].tolist()
        starts, deadlines = (
            self._times[first + word : end : step].tolist() for word in (_STARTED, _DEADLINE)
        )
        return [
            (lane, starts[lane], deadlines[lane]) for lane, word in enumerate(cursors) if word & 15 in WORKING
        ]

    def totals(self) -> list[float]:
        """A count for each outcome, a count for each bucket, and the seconds spent in jobs."""
        return [*self.words[_COUNTS : _HISTOGRAM + len(BUCKETS)].tolist(), self._times[_SECONDS]]

    def lock(self) -> bool:
        """A worker holds this until it dies. Unlike flock, lockf does not pass to a job's forked child."""
        try:
            fcntl.lockf(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def take_stacks(self) -> str:
        dumped = os.pread(self.file.fileno(), self.file.seek(0, os.SEEK_END) - self._size, self._size)
        self.file.truncate(self._size)
        return dumped.decode(errors="replace")

    def remove(self) -> None:
        self.words.release()
        self._times.release()
        self._map.close()
        self.file.close()
        with suppress(OSError):
            for path in self.path.parent.glob(f"{self.path.name}*"):  # With the files of unsent outcomes.
                path.unlink()


def _size(version: int, lanes: int) -> int:
    header, slot = _SIZES[version]
    return (header + lanes * slot) * 8
