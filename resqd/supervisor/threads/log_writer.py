"""The only writer of standard output. Every process's lines pass through here, so they stay whole."""

import os
import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress

from resqd.config import settings
from resqd.logs import log
from resqd.logs import render as logs

_STDOUT, _STDERR = 1, 2
_FULL = 2**20  # Children wait while this many bytes are unwritten.
_OVERFLOWING = 4 * _FULL  # The supervisor never waits, so its lines are dropped from here on.
_PATIENCE = 2.0  # A reader that takes nothing for this long no longer holds jobs up.


class LogWriter:
    def __init__(self) -> None:
        self._inlet, self.children = socket.socketpair()
        self.children.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _FULL)
        self._changed = threading.Condition()
        self._chunks: deque[bytes] = deque()
        self._unwritten = 0
        self._progress_at = time.monotonic()
        self._dropped = 0
        self._error: str | None = None
        self._has_collected = threading.Event()

    def configure(self, given: settings.Log) -> None:
        logs.configure(given.level, style(given), self._put)

    @property
    def is_full(self) -> bool:
        return self._unwritten >= _FULL and not self._is_stalled()

    @property
    def trouble(self) -> str | None:
        return self._error or ("its reader has stalled" if self._dropped else None)

    def close(self) -> None:
        # Threads that outlive the stop have no more to say.
        logs.configure("critical", "json", lambda _: None)
        self._inlet.shutdown(socket.SHUT_RD)
        self._has_collected.wait()
        with self._changed:
            while self._unwritten and not self._is_stalled():
                self._changed.wait(0.1)

    def _put(self, lines: bytes, limit: int = _OVERFLOWING) -> None:
        with self._changed:
            if self._unwritten >= limit:
                self._dropped += lines.count(b"\n")
                return
            if not self._unwritten:
                self._progress_at = time.monotonic()
            self._chunks.append(lines)
            self._unwritten += len(lines)
            self._changed.notify_all()

    def _is_stalled(self) -> bool:
        return time.monotonic() - self._progress_at > _PATIENCE

    def collect(self) -> None:
        partial, buffer = b"", memoryview(bytearray(2**18))  # A fresh one each time would fragment the heap.
        while size := self._inlet.recv_into(buffer):
            whole, newline, partial = (partial + buffer[:size]).rpartition(b"\n")
            with self._changed:
                while self.is_full:
                    self._changed.wait(0.1)
            self._put(whole + newline, 2 * _FULL)
            if size < 2**17:
                time.sleep(0.002)  # Waking for each line would cost more than the line.
        self._has_collected.set()

    def write_out(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._chunks)
                data = b"".join(self._chunks)
                self._chunks.clear()
            self._write(data)
            with self._changed:
                self._unwritten -= len(data)
                dropped, self._dropped = (0, self._dropped) if self._error else (self._dropped, 0)
                if dropped:
                    log.warning("log.dropped", lines=dropped, why="standard output was not being read")
                self._changed.notify_all()

    def _write(self, data: bytes) -> None:
        start = 0
        while start < len(data):
            try:
                # Ending on a line keeps ours whole even if another program shares the file.
                start += os.write(_STDOUT, data[start : data.find(b"\n", start + 2**15) + 1 or len(data)])
                self._error, self._progress_at = None, time.monotonic()
            except BlockingIOError:
                select.select([], [_STDOUT], [])
            except OSError as error:
                if not self._error:
                    with suppress(OSError):
                        os.write(
                            _STDERR, f"resqd: cannot write the log ({error.strerror}); jobs go on\n".encode()
                        )
                self._error = error.strerror
                self._dropped += data.count(b"\n", start)
                return


def style(given: settings.Log) -> str:
    is_terminal = os.isatty(_STDOUT)
    if given.format == "console" or (given.format == "auto" and is_terminal):
        return "colour" if is_terminal and not os.environ.get("NO_COLOR") else "console"
    output = os.fstat(_STDOUT)
    return "journal" if os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}" else "json"
