"""Tells systemd what the daemon is doing. Without systemd, none of this has any effect."""

import os
import time
from collections import deque

import sdnotify

_EXTENSION_USEC = 15_000_000


class Systemd:
    def __init__(self) -> None:
        self._notifier = sdnotify.SystemdNotifier()
        self._notifier.debug = True  # Raise when a message is not sent, so that it can be sent later.
        if self._notifier.socket:
            self._notifier.socket.setblocking(False)
        self._unsent: deque[str] = deque(maxlen=100)
        self._watchdog = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
        if os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
            self._watchdog = 0.0
        self._status = ""
        self._next_ping = self._next_extension = 0.0

    def ready(self, status: str) -> None:
        self._announce("READY=1", status)

    def reloading(self) -> None:
        self._announce(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}", "Reloading")

    def stopping(self) -> None:
        self._announce("STOPPING=1", "Stopping")

    def show(self, status: str) -> None:
        if status != self._status and self._send(_status_line(status)):
            self._status = status

    def step(self, now: float, needs_time: bool) -> float:
        """Returns the seconds until the next step is due. resqd's own deadlines bound `needs_time`."""
        self._flush()
        if (
            needs_time
            and now >= self._next_extension
            and self._send(f"EXTEND_TIMEOUT_USEC={_EXTENSION_USEC}")
        ):
            self._next_extension = now + 1
        if self._watchdog and now >= self._next_ping and self._send("WATCHDOG=1"):
            self._next_ping = now + self._watchdog / 4
        return self._watchdog / 8 or 1

    def _announce(self, state: str, status: str) -> None:
        self._unsent.append(f"{state}\n{_status_line(status)}")
        self._status, self._next_extension = status, 0.0
        self._flush()

    def _flush(self) -> None:
        while self._unsent and self._send(self._unsent[0]):
            self._unsent.popleft()

    def _send(self, message: str) -> bool:
        try:
            if self._notifier.socket:
                self._notifier.notify(message)
        except OSError:
            return False
        return True


def _status_line(status: str) -> str:
    """Printable ASCII only: a newline would start another command, and sdnotify sends Latin-1."""
    return "STATUS=" + "".join(char if " " <= char <= "~" else "?" for char in status[:400])
