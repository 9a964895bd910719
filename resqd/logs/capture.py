"""Brings what a job prints into resqd's log.

Above the level `info`, plain standard output is left out. Standard error never is, since it may hold errors.
"""

import io
import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from resqd.ipc import LOG_FD
from resqd.logs import job_logging
from resqd.logs import render as logs
from resqd.logs.output import Lines, read_waiting, source_fields
from resqd.model.job import Job, running_job

_STDOUT, _STDERR = 1, 2


class Capture:
    def __init__(self, level: str, style: str) -> None:
        self.on_broken: Callable[[], None] = lambda: None
        self.unfinished: dict[Job | None, Lines] = {}  # Each job has its own, so threads do not mix lines.
        self._pipe = -1
        self._pipe_lines = Lines()
        self._pipe_poll = select.poll()
        logs.configure(level, style, self._write)
        self.print_to(_STDERR)
        sys.stdout, sys.stderr = self._streams = tuple(
            io.TextIOWrapper(_Stream(self._print, number), "utf-8", "backslashreplace", write_through=True)
            for number in (_STDOUT, _STDERR)
        )
        job_logging.tap_logging(level, (*self._streams, sys.__stdout__, sys.__stderr__))
        job_logging.tap_structlog()

    def print_to(self, pipe: int) -> None:
        """Point descriptors 1 and 2, to which subprocesses and native code write, at this pipe."""
        os.dup2(pipe, _STDERR)
        with open(os.devnull, "wb") as nowhere:
            os.dup2(pipe if logs.is_enabled("info") else nowhere.fileno(), _STDOUT)

    def watch_pipe(self, pipe: int) -> None:
        """`pipe` is the other end of descriptors 1 and 2.

        The supervisor reads it during a long job, when it knows which one that is. What a short job
        leaves there is read here.
        """
        self._pipe = pipe
        self._pipe_poll.register(pipe, select.POLLIN)

    def flush(self, job: Job | None) -> None:
        """Log the rest of a job's output, so that it comes before the line that ends the job."""
        if (sys.stdout, sys.stderr) != self._streams:  # The job code's replacements may have buffers.
            for stream in (sys.stdout, sys.stderr):
                with suppress(Exception):
                    stream.flush()
        if job in self.unfinished:
            self.unfinished.pop(job).flush(source_fields(job))
        if self._pipe >= 0 and self._pipe_poll.poll(0):
            self._pipe_lines.feed(read_waiting(self._pipe), source_fields(job))
            self._pipe_lines.flush(source_fields(job))

    def _print(self, descriptor: int, data: bytes) -> None:
        level = job_logging.level_being_printed(sys._getframe().f_back)
        if logs.is_enabled(level or "info") or (descriptor == _STDERR and not level):
            job = running_job.get()
            lines = self.unfinished.pop(job, None) or Lines()
            lines.feed(data, source_fields(job), level)
            if not data.endswith(b"\n"):
                self.unfinished[job] = lines

    def _write(self, line: bytes) -> None:
        try:
            # All processes share this socket. Linux queues a write of this size on it in one piece.
            os.write(LOG_FD, line)
        except OSError:
            self.on_broken()


class _Stream(io.RawIOBase):
    def __init__(self, write: Callable[[int, bytes], None], descriptor: int) -> None:
        self._write, self._descriptor = write, descriptor
        self.name = descriptor

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        self._write(self._descriptor, bytes(data))
        return len(data)

    def close(self) -> None:
        """One job must not silence the next."""
