"""Walks lists and sorted sets of any size in steps that are short for Redis and small in memory.

Others write meanwhile. They add at the end and remove anywhere, so entries only move towards the front,
and a walk from the back misses none.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from resqd.admin.entries import Entry
from resqd.admin.filter import Filter
from resqd.errors import StoreError
from resqd.store import Server, job_lists
from resqd.store.job_lists import JobList, Move

E = TypeVar("E", bound=Entry)

Progress = Callable[[int, int], object]  # Takes the entries looked at so far, and their total.

_FIRST_READ, _MOST_READ, _MOST_BYTES = 16, 2000, 2**21
# Redis walks a list from its nearer end for each entry that is taken, so deep steps take fewer.
_FEWEST_TAKEN, _MOST_TAKEN, _MOST_WALKED = 50, 500, 14_000_000
_SHALLOW = 20_000  # Up to this depth, closing gaps is so quick that each step does it.
_MOST_GAPS, _GAPS_OPEN_FOR = 1000, 0.2


class Source(NamedTuple, Generic[E]):
    """A list of jobs, and how to read its entries."""

    jobs: JobList
    read: Callable[[bytes], E]


@dataclass
class Change:
    count: int = 0
    skipped: int = 0  # They match, but cannot be run.


def scan(
    server: Server, jobs: JobList, backwards: bool = False, progress: Progress | None = None
) -> Iterator[tuple[int, bytes]]:
    """Each entry, with its index."""
    done, width = 0, _FIRST_READ
    while width := min(width, jobs.size - done):
        start = jobs.size - done - width if backwards else done
        entries = job_lists.read(server, jobs, start, start + width)
        numbered = list(enumerate(entries, start))
        yield from reversed(numbered) if backwards else numbered
        done, width = done + width, _next_width(entries)
        if progress:
            progress(done, jobs.size)


def find(
    source: Source[E], entries: Iterator[tuple[int, bytes]], where: Filter
) -> Iterator[tuple[int, bytes, E]]:
    """Those of a scan's entries that match."""
    passes, needs_parsing = where.screen(), where.needs_parsing
    for index, stored in entries:
        if passes(stored) and not job_lists.is_gap(stored):
            entry = source.read(stored)
            if not needs_parsing or where.matches(entry):
                yield index, stored, entry


class Sweep:
    """One bulk change. Each step is one script, so it can be cut short at any point."""

    def __init__(
        self,
        server: Server,
        where: Filter,
        dry_run: bool = False,
        progress: Progress | None = None,
        total: int = 0,
    ) -> None:
        self._server, self._where, self._dry_run = server, where, dry_run
        self._progress, self._total, self._seen = progress, total, 0
        self._passes, self._needs_parsing = where.screen(), where.needs_parsing
        self._most = math.inf if where.ref is None else 1  # Equal entries have equal refs.
        self.after_step: Callable[[list[bytes]], object] = lambda taken: None
        self._gaps, self._gaps_near, self._gaps_since = 0, 0, 0.0
        self.change = Change()

    def close(self) -> None:
        """Tidy up after a change that was cut short."""
        with suppress(StoreError):  # Then a daemon will.
            self._close_gaps()

    @property
    def is_done(self) -> bool:
        return self.change.count >= self._most

    def backwards(self, source: Source[E], move: Callable[[bytes], Move | None]) -> None:
        stop, width = source.jobs.size, _FIRST_READ
        while stop > 0 and not self.is_done:
            start = max(0, stop - width)
            entries = job_lists.read(self._server, source.jobs, start, stop)
            moves, seen = self._choose(source, move, entries[::-1], start)
            start += len(entries) - len(seen)
            self._take(source.jobs, start, stop, moves[::-1])
            stop, width = start, _next_width(seen)
            self._close_gaps(if_due=stop > 0 and not self.is_done)

    def forwards(self, source: Source[E], move: Callable[[bytes], Move | None]) -> None:
        """Sends entries on in their order, unless others remove some meanwhile."""
        if self._dry_run:
            self.backwards(source, move)
            return
        start, end, skipped = 0, source.jobs.size, self.change.skipped
        entries = job_lists.read(self._server, source.jobs, 0, min(_FIRST_READ, end)) if end else []
        moves, seen = self._choose(source, move, entries, 0)
        while seen:
            stop = start + len(seen)
            width = _next_width(seen)
            if len(seen) < len(entries) - 1:  # That step was full, and what it did not need is read again.
                width = min(width, len(seen) * 9 // 8 + 2)
            entries = job_lists.read(self._server, source.jobs, stop - 1, min(stop + width, end))
            if entries[:1] != seen[-1:]:  # The list has shifted, so some may have slipped past.
                break
            gaps, expected = self._gaps, len(moves)
            taken = self._take(source.jobs, start, stop, moves)
            moves, seen = self._choose(source, move, entries[1:], stop)
            removed = taken - (self._gaps - gaps) + self._close_gaps(if_due=bool(seen) and not self.is_done)
            start, end = stop - removed, end - removed
            if self.is_done or (taken == expected and start == end):
                return
            if taken < expected:
                break
        end -= self._close_gaps()
        self.change.skipped = skipped
        self.backwards(source._replace(jobs=source.jobs._replace(size=end)), move)

    def _choose(
        self, source: Source[E], move: Callable[[bytes], Move | None], entries: list[bytes], index: int
    ) -> tuple[list[tuple[bytes, Move]], list[bytes]]:
        """One step's moves, and the entries that it looked at to find them."""
        most = min(
            max(_FEWEST_TAKEN, _MOST_WALKED // self._depth(source.jobs, index)), _MOST_TAKEN, self._most
        )
        moves: list[tuple[bytes, Move]] = []
        for number, entry in enumerate(entries, 1):
            if self._passes(entry) and (not self._needs_parsing or self._where.matches(source.read(entry))):
                if job_lists.is_gap(entry):
                    continue
                if (chosen := move(entry)) is None:
                    self.change.skipped += 1
                    continue
                moves.append((entry, chosen))
                if len(moves) == most:
                    entries = entries[:number]
                    break
        self._seen += len(entries)
        return moves, entries

    def _take(self, jobs: JobList, start: int, stop: int, moves: list[tuple[bytes, Move]]) -> int:
        taken = [entry for entry, _ in moves]
        if moves and not self._dry_run:
            # While some are open, a step that closed its own might close those instead.
            is_deep = bool(self._gaps) or self._depth(jobs, start) > _SHALLOW
            leaves_gaps = is_deep and job_lists.may_have_gaps(self._server, jobs)
            taken = job_lists.take(self._server, jobs, start, stop, moves, leaves_gaps)
            if leaves_gaps:
                self._gaps_since = self._gaps_since if self._gaps else time.monotonic()
                self._gaps, self._gaps_near = self._gaps + len(taken), start
            self.after_step(taken)
        self.change.count += len(taken)
        if self._progress:
            self._progress(self._seen, max(self._seen, self._total))
        return len(taken)

    def _depth(self, jobs: JobList, index: int) -> int:
        return max(1, min(index, jobs.size - self.change.count - index))

    def _close_gaps(self, if_due: bool = False) -> int:
        """Returns by how many entries that shortened the list."""
        is_due = self._gaps >= _MOST_GAPS or time.monotonic() > self._gaps_since + _GAPS_OPEN_FOR
        if not self._gaps or (if_due and not is_due):
            return 0
        gaps, self._gaps = self._gaps, 0
        return job_lists.close_gaps(self._server, gaps, self._gaps_near)


def _next_width(entries: list[bytes]) -> int:
    """How many to read after these: more, as long as that stays within the bytes for one step."""
    if not entries:
        return _MOST_READ
    return max(
        1, min(2 * len(entries), _MOST_READ, len(entries) * _MOST_BYTES // (sum(map(len, entries)) + 1))
    )
