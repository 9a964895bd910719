"""The supervisor's handle on a child process: its messages, its raw output and its end."""

import os
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from resqd import ipc
from resqd.ipc.channel import Channel
from resqd.ipc.messages import Failed, Message, Ready
from resqd.logs.output import Lines, read_waiting
from resqd.supervisor.children import launch
from resqd.supervisor.loop import Loop
from resqd.system import processes


class Child:
    def __init__(self, loop: Loop, hear: Callable[[Message], object]) -> None:
        self._loop, self._hear = loop, hear
        self.pid: int | None = None
        self.born = time.monotonic()
        self.is_ready = False
        self.error: Failed | None = None  # Why it is about to exit, in its own words.
        self.ending: str | None = None  # How it ended, once it has.
        self._lines = Lines()
        self._output, self._last_output = -1, b""

    @contextmanager
    def _connecting(self) -> Iterator[tuple[int, int]]:
        """Yields the child's ends of its channel and its output pipe, to be handed over."""
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        with theirs, ExitStack() as undo:
            undo.callback(self.close)
            self._output, output = os.pipe()
            try:
                os.set_blocking(self._output, False)
                yield theirs.fileno(), output
            finally:
                os.close(output)
            self._loop.watch(self.channel, self.receive)
            undo.pop_all()

    def execute(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        spec: object,
        descriptors: Mapping[int, int],
    ) -> None:
        with self._connecting() as (channel, output):
            self.pid = launch.spawn(
                argv, environment, spec, {1: output, 2: output, ipc.CHANNEL_FD: channel, **descriptors}
            )

    def receive(self) -> bool:
        """Returns whether there may be more."""
        if self.channel.socket.fileno() < 0:
            return False
        if (messages := self.channel.receive()) is None:
            self._loop.close(self.channel.socket)
            self.on_hang_up()
            return False
        for message in messages:
            if isinstance(message, Ready):
                self.is_ready = True
            elif isinstance(message, Failed):
                self.error = self.error or message
            self.on_message(message)
        return bool(messages) or self.channel.is_mid_message

    def on_message(self, message: Message) -> None:
        self._hear(message)

    def on_hang_up(self) -> None:
        pass

    def last_words(self, who: str) -> Failed:
        printed = self._last_output.decode(errors="replace").strip().rpartition("\n")[2]
        message = f"{who} {self.ending}" + (
            f" after printing: {printed}" if printed and not self.is_ready else ""
        )
        return self.error or Failed(message)

    def output_fields(self) -> Mapping[str, object]:
        return {"pid": self.pid}

    def wants_draining(self, now: float) -> bool:
        return True

    def drain_output(self, until: float) -> None:
        """A flood is slowed down by its pipe, rather than slowing the supervisor."""
        while True:
            fields = self.output_fields()
            if not (data := read_waiting(self._output, 2048)):
                self._lines.flush(fields)  # The writer has paused, and its job may end without a newline.
                return
            self._last_output = self._last_output[-1000:] + data
            self._lines.feed(data, fields if fields == self.output_fields() else {"pid": self.pid})
            if time.monotonic() > until:
                return

    def signal(self, number: int) -> None:
        if self.pid and not self.ending:
            with suppress(OSError):
                os.kill(self.pid, number)

    def kill(self, why: str | None = None) -> None:
        """With all that it has started."""
        if why:
            self.error = self.error or Failed(why)
        if self.pid and not self.ending:
            self.signal(signal.SIGSTOP)
            processes.kill_descendants(self.pid)
            self.signal(signal.SIGKILL)

    def end(self, ending: str) -> None:
        """It has been reaped, or was never born."""
        while self.receive():
            pass
        self.ending = ending
        if self.pid:
            processes.kill_group(self.pid)
        self.drain_output(time.monotonic() + 0.5)
        self.close()

    def close(self) -> None:
        self._loop.close(self.channel.socket)
        if self._output >= 0:
            os.close(self._output)
            self._output = -1
