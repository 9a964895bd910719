"""Turns what jobs print into `job.output` events."""

import codecs
import os
from collections.abc import Mapping

from resqd.logs.render import is_enabled, log
from resqd.model.job import Job

_LONGEST = 4000


def job_fields(job: Job) -> dict[str, object]:
    """What every line about a job carries."""
    return {"job": job.name, "id": job.id, "queue": job.queue, "attempt": job.metadata.attempt}


def source_fields(job: Job | None) -> dict[str, object]:
    """Who wrote a line: that job, or else this process."""
    return {"pid": os.getpid()} if job is None else job_fields(job)


class Lines:
    """Collects bytes and logs each whole line. A very long one is logged in pieces."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        self._partial = ""

    def feed(self, data: bytes, fields: Mapping[str, object], level: str | None = None) -> None:
        """Above `info`, what comes without a level is from standard error, and so counts as a warning."""
        write = getattr(log, level or ("info" if is_enabled("info") else "warning"))
        *lines, partial = (self._partial + self._decode(data)).split("\n")
        whole = len(partial) - len(partial) % _LONGEST
        self._partial = partial[whole:]
        for line in [*lines, partial[:whole]]:
            line = line.removesuffix("\r")
            for start in range(0, len(line), _LONGEST):
                write("job.output", **fields, text=line[start : start + _LONGEST])

    def flush(self, fields: Mapping[str, object]) -> None:
        if self._partial:
            self.feed(b"\n", fields)


def read_waiting(pipe: int, most: int = 2**16) -> bytes:
    """What is in a non-blocking pipe now."""
    try:
        return os.read(pipe, most)
    except OSError:
        return b""
