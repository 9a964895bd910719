"""What passes between the supervisor and its children, apart from the slots."""

import fcntl
import json
import os
import signal
import socket
import termios
from contextlib import suppress
from typing import Any, NamedTuple, TypedDict

# High, so that a job which closes descriptors and opens others does not get these numbers.
CHANNEL_FD, LOG_FD, SPEC_FD, WAKE_READ_FD, WAKE_WRITE_FD = range(200, 205)

# Real-time signals, which jobs are unlikely to use.
INTERRUPT = signal.SIGRTMIN + 7  # A job is past its deadline, or cancelled.
DUMP_STACKS = signal.SIGRTMIN + 8

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
CONTROL_SIGNALS = (*STOP_SIGNALS, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGCONT)

Message = dict[str, Any]


class Spec(TypedDict):
    """All that a template and its workers are told. They never read the config file."""

    table: dict[str, Any]
    file: str
    pool: str
    path: list[str]  # With symlinks resolved.
    preload: str
    earlier_modules: list[str]  # Those found to hold jobs before this reload.
    supervisor: int
    daemon: str
    run_dir: str
    log_style: str


class Channel:
    """JSON messages, one a line, over a Unix socket."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self._unread = b""

    def send(self, kind: str, **fields: object) -> None:
        with suppress(OSError):  # The other side's end shows as the end of its stream.
            self.socket.sendall(json.dumps({"kind": kind, **fields}).encode() + b"\n")

    def receive(self) -> list[Message] | None:
        """The whole messages in one read, or None at the end of the stream."""
        try:
            data = self.socket.recv(4096)
        except BlockingIOError:
            return []
        except ConnectionError:
            return None
        *lines, self._unread = (self._unread + data).split(b"\n")
        return [json.loads(line) for line in lines] if data else None

    @property
    def is_mid_message(self) -> bool:
        return bool(self._unread)

    def wait(self) -> Message | None:
        """The next message on a blocking socket whose other side sends one at a time."""
        while (messages := self.receive()) == []:
            pass
        return messages[0] if messages else None


class WakePipe(NamedTuple):
    """A pipe that wakes one of a pool's idle workers. A ring that finds none waits for the first."""

    read_fd: int
    write_fd: int

    @classmethod
    def create(cls) -> "WakePipe":
        return cls(*os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC))

    def descriptors(self) -> dict[int, int]:
        """The numbers under which a template gets the two ends."""
        return {WAKE_READ_FD: self.read_fd, WAKE_WRITE_FD: self.write_fd}

    def wake(self) -> None:
        try:  # noqa: SIM105
            os.write(self.write_fd, b".")
        except BlockingIOError:
            pass

    def is_unanswered(self) -> bool:
        return any(fcntl.ioctl(self.read_fd, termios.FIONREAD, bytes(4)))

    def answer(self) -> bool:
        try:
            return bool(os.read(self.read_fd, 4096))
        except BlockingIOError:
            return False
