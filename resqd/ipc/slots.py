"""The memory that a worker process shares with its supervisor, in a file that outlives both.

The file has a header of orders from the supervisor, a slot for each of the worker's lanes (a lane runs
one job at a time), and after them whatever stack traces the worker has dumped.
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

FORMAT = 1
STALE_AFTER = 0.020
OUTCOMES = ("done", "failed", "retrying", "snoozed")
BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 1800.0, math.inf)

# Offsets, in 64-bit words.
_FORMAT, _LANES, _GRANTED, _PAUSED, _RETIRING, _GROUP, _SESSION = range(7)
_CURSOR, _DEADLINE, _STARTED, _STALE_AT, _CANCEL, _THREAD, _SECONDS, _AT_FAULT, _COUNTS = range(9)
_HEADER_WORDS, _SLOT_WORDS = 8, 32
_HISTOGRAM = _COUNTS + len(OUTCOMES)
_POSITION_SHIFT, _BATCH_SHIFT = 4, 20


class State(IntEnum):
    NEW = 0  # Has not registered yet.
    IDLE = 1
    BETWEEN = 2  # Claiming, or about to start the job at its position.
    RUNNING = 3
    HELD = 4  # The job at its position ended badly, and that is not yet in Redis.
    CLOSED = 5


_STATES = tuple(State)
_BETWEEN, _RUNNING, _HELD = map(int, (State.BETWEEN, State.RUNNING, State.HELD))  # Faster than the enum.


class Cursor(NamedTuple):
    """Where a lane is. Every job of the batch before `position` has succeeded."""

    batch: int
    position: int
    state: State


class Slot:
    """One lane's words. Only that lane writes them, but for a cancellation.

    Batch, position and state are one word, stored last and in one piece, so no reader sees half a step.
    """

    __slots__ = ("_base", "_held_file", "_stop_at", "_times", "_words")

    def __init__(self, memory: memoryview, held_file: Path) -> None:
        self._words = memory.cast("Q")
        self._times = memory.cast("d")
        self._held_file = held_file
        self._base = 0
        self._stop_at = 0.0  # Never later than the shared time, which the supervisor goes by.

    # The lane's side.

    def begin_claim(self) -> None:
        self._times[_STALE_AT] = self._times[_DEADLINE] = math.inf
        if self._words[_CURSOR] & 15 == State.IDLE:
            self.set_state(State.BETWEEN)

    def begin_batch(self, number: int) -> float:
        now = monotonic()
        self._times[_STALE_AT] = self._stop_at = now + STALE_AFTER
        self._base = number << _BATCH_SHIFT
        self._words[_CURSOR] = self._base | _BETWEEN
        return now

    def begin_job(self, position: int, timeout: float) -> bool:
        """Returns False if the batch is stale, for then the supervisor may have taken the job back.

        The lane writes its cursor and then reads the clock; the supervisor reads the clock and then the
        cursor. So whichever comes second sees what the other did.
        """
        times, cursor = self._times, self._base | position << _POSITION_SHIFT
        times[_STARTED] = started = monotonic()
        times[_DEADLINE] = started + timeout
        self._words[_CURSOR] = cursor | _RUNNING
        if position and monotonic() > self._stop_at:
            self._words[_CURSOR] = cursor | _BETWEEN
            return False
        return True

    def succeed(self, position: int) -> float:
        """The completion mark. Returns how long the job took."""
        self._words[_CURSOR] = self._base | (position + 1) << _POSITION_SHIFT | _BETWEEN
        elapsed = monotonic() - self._times[_STARTED]
        self.count(0, elapsed)
        return elapsed

    def count(self, outcome: int, elapsed: float) -> None:
        words = self._words
        words[_COUNTS + outcome] += 1
        words[_HISTOGRAM + bisect_left(BUCKETS, elapsed)] += 1
        self._times[_SECONDS] += elapsed

    def hold(self, action: str, delay: float, data: bytes, timeout: float) -> None:
        """Keep a bad ending where recovery finds it, and allow `timeout` for the failure hooks."""
        header = json.dumps([self.cursor.batch, action, delay, len(data)]).encode()
        try:
            # Not truncated: that makes some file systems flush.
            with open(os.open(self._held_file, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.writelines([header, b"\n", data])
        except OSError:
            pass  # The disk is full. Should this process die now, the job counts as having crashed it.
        self._times[_DEADLINE] = monotonic() + timeout
        self.set_state(State.HELD)

    def set_state(self, state: State) -> None:
        self._words[_CURSOR] = self._words[_CURSOR] & ~15 | state

    def end_batch_early(self) -> None:
        self._stop_at = 0.0

    def admit_fault(self) -> None:
        """The job is overdue on its own account, not because another holds the GIL or the event loop."""
        self._words[_AT_FAULT] = self._words[_CURSOR]

    # Both sides.

    @property
    def cursor(self) -> Cursor:
        word = self._words[_CURSOR]
        return Cursor(word >> _BATCH_SHIFT, word >> _POSITION_SHIFT & 0xFFFF, _STATES[word & 15])

    @property
    def state(self) -> State:
        return _STATES[self._words[_CURSOR] & 15]

    @property
    def is_busy(self) -> bool:
        return _BETWEEN <= self._words[_CURSOR] & 15 <= _HELD

    @property
    def started(self) -> float:
        return self._times[_STARTED]

    @property
    def deadline(self) -> float:
        return self._times[_DEADLINE]

    @property
    def stale_at(self) -> float:
        return self._times[_STALE_AT]

    @property
    def thread(self) -> int:
        """The thread that runs the job's code."""
        return self._words[_THREAD]

    @thread.setter
    def thread(self, ident: int) -> None:
        self._words[_THREAD] = ident

    @property
    def is_cancelled(self) -> bool:
        return self._words[_CANCEL] == self._words[_CURSOR]

    # The supervisor's side.

    def cancel(self, cursor: Cursor) -> None:
        self._words[_CANCEL] = cursor.batch << _BATCH_SHIFT | cursor.position << _POSITION_SHIFT | _RUNNING

    @property
    def is_at_fault(self) -> bool:
        return self._words[_AT_FAULT] == self._words[_CURSOR]

    def totals(self) -> list[float]:
        """A count for each outcome, a count for each bucket, and the seconds spent in jobs."""
        return [*self._words[_COUNTS : _HISTOGRAM + len(BUCKETS)].tolist(), self._times[_SECONDS]]

    def held(self) -> tuple[str, float, bytes] | None:
        try:
            header, _, data = self._held_file.read_bytes().partition(b"\n")
            batch, action, delay, size = json.loads(header)
        except (OSError, ValueError):
            return None
        return (action, delay, data[:size]) if batch == self.cursor.batch and len(data) >= size else None

    def release(self) -> None:
        self._words.release()
        self._times.release()


class SlotFile:
    def __init__(self, path: Path) -> None:
        """Open one that exists. Raises OSError or ValueError if it is missing or not whole."""
        self.path = path
        self.file = open(os.open(path, os.O_RDWR | os.O_APPEND), "ab", buffering=0)  # noqa: SIM115
        header = memoryview(os.pread(self.file.fileno(), _HEADER_WORDS * 8, 0).ljust(_HEADER_WORDS * 8)).cast(
            "Q"
        )
        if header[_FORMAT] != FORMAT:
            raise ValueError(f"{path} is not a slot file in format {FORMAT}")
        self._size = _size(header[_LANES])
        self._map = mmap.mmap(self.file.fileno(), self._size)
        memory = memoryview(self._map)
        self._header = memory[: _HEADER_WORDS * 8].cast("Q")
        self.slots = [
            Slot(memory[_size(lane) : _size(lane + 1)], path.with_suffix(f".{lane}"))
            for lane in range(header[_LANES])
        ]

    @classmethod
    def create(cls, path: Path, lanes: int) -> Self:
        # Written out in full: touching a hole on a full disk would be a SIGBUS, not an error.
        content = memoryview(bytearray(_size(lanes))).cast("Q")
        content[_FORMAT], content[_LANES] = FORMAT, lanes
        try:
            path.write_bytes(content)
            return cls(path)
        except OSError:
            path.unlink(missing_ok=True)
            raise

    def lock(self) -> bool:
        """A worker holds this until it dies. Unlike flock, lockf does not pass to a job's forked child."""
        try:
            fcntl.lockf(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True

    @property
    def lineage(self) -> tuple[int, int]:
        """The worker's process group and session."""
        return self._header[_GROUP], self._header[_SESSION]

    @lineage.setter
    def lineage(self, ids: tuple[int, int]) -> None:
        self._header[_GROUP], self._header[_SESSION] = ids

    def take_stacks(self) -> str:
        dumped = os.pread(self.file.fileno(), self.file.seek(0, os.SEEK_END) - self._size, self._size)
        self.file.truncate(self._size)
        return dumped.decode(errors="replace")

    def remove(self) -> None:
        self._header.release()
        for slot in self.slots:
            slot.release()
        self._map.close()
        self.file.close()
        for path in [*(self.path.with_suffix(f".{lane}") for lane in range(len(self.slots))), self.path]:
            with suppress(OSError):
                path.unlink()

    @property
    def granted(self) -> int:
        """How many lanes may claim jobs."""
        return self._header[_GRANTED]

    @granted.setter
    def granted(self, lanes: int) -> None:
        self._header[_GRANTED] = lanes

    @property
    def paused(self) -> bool:
        return bool(self._header[_PAUSED])

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._header[_PAUSED] = paused

    @property
    def retiring(self) -> bool:
        return bool(self._header[_RETIRING])

    def retire(self) -> None:
        self._header[_RETIRING] = 1


def _size(lanes: int) -> int:
    return (_HEADER_WORDS + lanes * _SLOT_WORDS) * 8
