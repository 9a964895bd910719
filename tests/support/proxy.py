"""A loopback proxy in front of Redis that can lose replies and go silent."""

import socket
import threading
from contextlib import suppress

from tests.support.redis_server import free_port


class Proxy:
    def __init__(self, target_port):
        self._target = target_port
        self._listener = socket.create_server(("127.0.0.1", free_port()), backlog=512)
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        self.loses_reply = lambda request: False  # If so, Redis runs the request and the connection closes.
        self.is_cut = False  # Nothing passes, and nobody is told.
        self.lost = 0
        self._sockets, self._forgotten = set(), set()
        threading.Thread(target=self._accept, daemon=True).start()

    def forget_connections(self):
        """As a firewall does: those that are open now stay open and carry nothing more."""
        self._forgotten |= self._sockets

    def close(self):
        _hang_up(self._listener, *self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    client.close()
                    continue
                doomed = threading.Event()
                for one in client, server:  # Before a relay can close either.
                    one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.add(one)
                for source, sink in (client, server), (server, client):
                    arguments = source, sink, source is client, doomed
                    threading.Thread(target=self._relay, args=arguments, daemon=True).start()

    def _relay(self, source, sink, is_request, doomed):
        with suppress(OSError):
            while data := source.recv(2**18):
                if self.is_cut:
                    self._forgotten |= {source, sink}
                if source in self._forgotten:
                    continue
                if is_request and self.loses_reply(data):
                    doomed.set()
                if not is_request and doomed.is_set():
                    self.lost += 1
                    break
                sink.sendall(data)
        self._sockets.discard(source)
        _hang_up(source, sink)


def _hang_up(*sockets):
    for one in sockets:
        with suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)
    sockets[0].close()
