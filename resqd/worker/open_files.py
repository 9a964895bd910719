"""Finds the file objects that job code writes to, so that what they have buffered is written just once."""

import gc
import io
import weakref
from contextlib import suppress
from typing import Any

from resqd.system import processes

_FILE = io.IOBase.__mro__[1]  # The base of all file classes, which is much quicker to test for than the ABC.

_remembered: list[weakref.ref[Any]] = []


def remember() -> None:
    """Call it before `gc.freeze`, which hides the objects that exist by then."""
    _remembered[:] = map(weakref.ref, writable())


def writable() -> list[Any]:
    """The outer layers come first, since each writes to the next: text, compression, the buffer."""
    candidates: list[Any] = [one for one in gc.get_objects() if issubclass(type(one), _FILE)]
    files = []
    for file in [*(reference() for reference in _remembered), *candidates]:
        with suppress(Exception):  # It is detached or half made.
            if file is not None and not file.closed and file.writable():
                files.append(file)
    return sorted(files, key=_depth)


def is_compressed(file: object) -> bool:
    return type(file).__module__.startswith(("gzip", "bz2", "lzma", "compression."))


def flush(is_last: bool = False) -> None:
    """Python's own exit may close a file before the layer above it, which then loses what it holds."""
    for file in writable():
        with suppress(Exception):
            if is_last and is_compressed(file):
                file.close()  # Nothing else completes it.
            else:
                file.flush()
    processes.flush_c_streams()


def _depth(file: object) -> tuple[bool, bool, bool]:
    is_buffer = isinstance(file, io.BufferedWriter | io.BufferedRandom)
    return isinstance(file, io.RawIOBase), is_buffer, not isinstance(file, io.TextIOBase)
