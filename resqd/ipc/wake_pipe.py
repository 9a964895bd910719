"""A pipe on which threads or processes sleep until there is something to do."""

import fcntl
import os
import termios
from typing import NamedTuple


class WakePipe(NamedTuple):
    """A wake-up that finds nobody sleeping stays in the pipe, for the first who would."""

    read_fd: int
    write_fd: int

    @classmethod
    def create(cls) -> "WakePipe":
        return cls(*os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC))

    def wake(self) -> None:
        try:  # noqa: SIM105 (This is on the path of a pick-up, and `suppress` is slower.)
            os.write(self.write_fd, b".")
        except BlockingIOError:
            pass

    def is_unanswered(self) -> bool:
        return any(fcntl.ioctl(self.read_fd, termios.FIONREAD, bytes(4)))

    def answer(self) -> bool:
        """Returns False if somebody else was quicker."""
        try:
            return bool(os.read(self.read_fd, 4096))
        except BlockingIOError:
            return False
