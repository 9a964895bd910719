"""The main thread's event loop: descriptors, signals and calls from other threads, all in one place."""

import selectors
import signal
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from heapq import heappop, heappush
from itertools import count
from socket import socket
from time import monotonic

from resqd.ipc.channel import Channel
from resqd.ipc.wake_pipe import WakePipe

Callback = Callable[[], object]
_READ, _WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._calls: deque[Callback] = deque()
        self._timers: list[tuple[float, int, Callback]] = []  # A heap.
        self._numbers = count()
        self._pipe = WakePipe.create()
        self._selector.register(self._pipe.read_fd, _READ, (self._pipe.answer, None))

    def on_signals(
        self, numbers: Iterable[signal.Signals], handle: Callable[[signal.Signals], object]
    ) -> None:
        """Handlers only enqueue, so `handle` never runs in the middle of something else."""
        signal.set_wakeup_fd(self._pipe.write_fd, warn_on_full_buffer=False)
        for number in numbers:
            signal.signal(number, lambda got, _: self.call_soon(partial(handle, signal.Signals(got))))

    def watch(self, channel: Channel, on_readable: Callback) -> None:
        """From now on the channel never blocks. What it cannot send at once goes when there is room."""
        callbacks = on_readable, channel
        channel.socket.setblocking(False)
        channel.on_backlog = lambda: self._listen(channel.socket, _READ | _WRITE, callbacks)
        self._selector.register(channel.socket, _READ, callbacks)

    def accept_on(self, listener: socket, on_connection: Callback) -> None:
        listener.setblocking(False)
        self._selector.register(listener, _READ, (on_connection, None))

    def close(self, sock: socket) -> None:
        if sock.fileno() >= 0:
            with suppress(KeyError):
                self._selector.unregister(sock)
            sock.close()

    def call_soon(self, callback: Callback) -> None:
        """From any thread."""
        self._calls.append(callback)
        self._pipe.wake()

    def call_later(self, delay: float, callback: Callback) -> None:
        heappush(self._timers, (monotonic() + delay, next(self._numbers), callback))

    def run_once(self, timeout: float) -> None:
        if self._timers:
            timeout = min(timeout, self._timers[0][0] - monotonic())
        for key, events in self._selector.select(0 if self._calls else timeout):
            on_readable, channel = key.data
            if events & _WRITE and channel.flush():
                self._listen(channel.socket, _READ, key.data)
            if events & _READ:
                on_readable()
        while self._timers and self._timers[0][0] <= monotonic():
            heappop(self._timers)[2]()
        for _ in range(len(self._calls)):
            self._calls.popleft()()

    def _listen(self, sock: socket, events: int, callbacks: object) -> None:
        if sock.fileno() >= 0:
            self._selector.modify(sock, events, callbacks)
