"""Takes requests from `resqd reload`, `resqd stop` and the like, from root or the daemon's own user."""

import os
import socket
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path

from resqd.ipc.channel import Channel
from resqd.ipc.control import short_path
from resqd.ipc.messages import Message
from resqd.supervisor.loop import Loop


class ControlSocket:
    def __init__(self, loop: Loop, path: Path, handle: Callable[[Message, Channel], None]) -> None:
        self._loop, self._handle = loop, handle
        self._listener = socket.socket(socket.AF_UNIX)
        path.unlink(missing_ok=True)
        with short_path(path) as address:
            self._listener.bind(address)
        path.chmod(0o600)
        self._listener.listen()
        loop.accept_on(self._listener, self._accept)

    def _accept(self) -> None:
        try:
            link, _ = self._listener.accept()
        except OSError:
            return
        _pid, uid, _gid = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if uid in (0, os.getuid()):
            client = Channel(link)
            self._loop.watch(client, partial(self._read, client))
        else:
            link.close()

    def _read(self, client: Channel) -> None:
        try:
            requests = client.receive()
        except ValueError:
            requests = None
        if requests is None:
            self._loop.close(client.socket)
            return
        for request in requests:
            self._handle(request, client)
