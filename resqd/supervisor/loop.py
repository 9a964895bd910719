"""The main thread's event loop: descriptors, signals and calls from other threads, all in one cursor."""

import os
import selectors
import signal
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from socket import socket

Callback = Callable[[], object]


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._calls: deque[Callback] = deque()
        self._wake_read, self._wake_write = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._selector.register(
            self._wake_read, selectors.EVENT_READ, partial(os.read, self._wake_read, 4096)
        )

    def on_signals(
        self, numbers: Iterable[signal.Signals], handle: Callable[[signal.Signals], object]
    ) -> None:
        """Handlers only enqueue, so `handle` never runs in the middle of something else."""
        signal.set_wakeup_fd(self._wake_write, warn_on_full_buffer=False)
        for number in numbers:
            signal.signal(number, lambda got, _: self.call_soon(partial(handle, signal.Signals(got))))

    def watch(self, sock: socket, on_readable: Callback) -> None:
        sock.setblocking(False)
        self._selector.register(sock, selectors.EVENT_READ, on_readable)

    def close(self, sock: socket) -> None:
        if sock.fileno() >= 0:
            with suppress(KeyError):
                self._selector.unregister(sock)
            sock.close()

    def call_soon(self, callback: Callback) -> None:
        """From any thread."""
        self._calls.append(callback)
        with suppress(BlockingIOError):
            os.write(self._wake_write, b".")

    def run_once(self, timeout: float) -> None:
        for key, _ in self._selector.select(0 if self._calls else timeout):
            key.data()
        for _ in range(len(self._calls)):
            self._calls.popleft()()
