"""Messages over a Unix socket, each as one line of JSON."""

import json
import socket
from collections.abc import Callable

from resqd.ipc.messages import Message
from resqd.model.structs import build

_KINDS = {kind.__name__.lower(): kind for kind in Message.__subclasses__()}


class Channel:
    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self.on_backlog: Callable[[], None] = lambda: None  # A non-blocking socket needs a later `flush`.
        self._unread = bytearray()
        self._unsent = bytearray()

    def send(self, message: Message) -> None:
        line = (
            json.dumps({"kind": type(message).__name__.lower(), **vars(message)}, default=vars).encode()
            + b"\n"
        )
        try:
            if self.socket.getblocking():  # Threads and signal handlers may send at once, so use no buffer.
                self.socket.sendall(line)
                return
        except OSError:  # The other side has gone, which shows as the end of its stream.
            return
        self._unsent += line
        if not self.flush():
            self.on_backlog()

    def flush(self) -> bool:
        """Returns whether nothing is left to send."""
        try:
            del self._unsent[: self.socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        return not self._unsent

    def receive(self) -> list[Message] | None:
        """The whole messages in one read, or None at the stream's end. A bad one raises ValueError."""
        try:
            data = self.socket.recv(2**16 if self._unread else 4096)
        except BlockingIOError:
            return []
        except ConnectionError:
            return None
        self._unread += data
        if b"\n" not in data:
            return [] if data else None
        *lines, self._unread = self._unread.split(b"\n")
        return list(map(_read, lines))

    @property
    def is_mid_message(self) -> bool:
        return bool(self._unread)

    def wait(self) -> Message | None:
        """The next message on a blocking socket whose other side sends one at a time."""
        while (messages := self.receive()) == []:
            pass
        return messages[0] if messages else None


def _read(line: bytearray) -> Message:
    try:
        found = json.loads(line)
        return build(_KINDS[found["kind"]], found)
    except (TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ValueError(f"not a message of this release: {error!r}") from None
