"""For a pool with very many queues: those that may have jobs, in the order in which it serves them.

Looking at every queue would make each claim slow. The supervisor hears of every write to one anyway, so it
keeps this list in a file in memory, and the pool's workers look only at what is listed.
"""

import os
import struct
from collections.abc import Sequence
from zlib import crc32

MANY_QUEUES = 128
_HEADER = struct.Struct("III")  # Checksums of the pool's patterns and of the names, and their length.


class ActiveQueues:
    def __init__(self, descriptor: int, patterns: Sequence[str]) -> None:
        self._descriptor = descriptor
        self._patterns = crc32(_join(patterns))  # After a reload, the list may still be the old pool's.
        self._header = b""
        self._names: list[str] | None = None

    def write(self, names: Sequence[str] | None) -> None:
        """None says that the pool has too few queues to need a list."""
        body = _join(names or ())
        patterns = 0 if names is None else self._patterns
        os.pwrite(self._descriptor, _HEADER.pack(patterns, crc32(body), len(body)) + body, 0)

    def read(self) -> list[str] | None:
        """None if there is no list. The same object for as long as it does not change."""
        while (header := os.pread(self._descriptor, _HEADER.size, 0)) != self._header:
            patterns, checksum, length = _HEADER.unpack(header)
            body = os.pread(self._descriptor, length, _HEADER.size)
            if crc32(body) == checksum:  # Else it was being written just then.
                names = body.decode(errors="surrogateescape").split("\0")[:-1]
                self._header, self._names = header, names if patterns == self._patterns else None
        return self._names


def _join(names: Sequence[str]) -> bytes:
    return "\0".join([*names, ""]).encode(errors="surrogateescape")
