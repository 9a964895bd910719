"""Turns what jobs print into `job.output` events."""

import codecs
import os
from collections.abc import Mapping

from resqd.log import log
from resqd.wire.payload import Job

_LONGEST = 4000


def job_fields(job: Job) -> dict[str, object]:
    """What every line about a job carries."""
    return {"job": job.name, "id": job.id, "queue": job.queue, "attempt": job.stamp.attempt}


class Lines:
    """Collects bytes and logs each whole line. A very long one is logged in pieces."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        self._partial = ""

    def feed(self, data: bytes, fields: Mapping[str, object]) -> None:
        *lines, partial = (self._partial + self._decode(data)).split("\n")
        whole = len(partial) - len(partial) % _LONGEST
        self._partial = partial[whole:]
        for line in [*lines, partial[:whole]]:
            line = line.removesuffix("\r")
            for start in range(0, len(line), _LONGEST):
                log.info("job.output", **fields, text=line[start : start + _LONGEST])

    def flush(self, fields: Mapping[str, object]) -> None:
        if self._partial:
            self.feed(b"\n", fields)


def read_waiting(pipe: int, most: int = 2**16) -> bytes:
    """What is in a non-blocking pipe now."""
    try:
        return os.read(pipe, most)
    except OSError:
        return b""
