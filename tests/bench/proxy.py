"""Puts Redis 1 ms away: `python proxy.py LISTENING_FD REDIS_SOCKET`.

It shares two cores with what it measures, so it does little: one thread, one queue, the whole delay on
the way in, and a Unix socket to Redis.
"""

import select
import socket
import sys
import time
from collections import deque
from contextlib import suppress

DELAY = 0.00085  # timer slack and the extra hop supply the rest; the benchmark reports the real figure


class Proxy:
    def __init__(self, listener, redis_path):
        self.listener = listener
        self.redis_path = redis_path
        self.poller = select.epoll()
        self.poller.register(listener, select.EPOLLIN)
        self.routes = {}
        self.held = deque()

    def serve(self):
        while True:
            if self.held:  # Unlike epoll, select can wait for less than a millisecond.
                select.select([self.poller], [], [], max(0, self.held[0][0] - time.monotonic()))
            for descriptor, _ in self.poller.poll(0 if self.held else None):
                if descriptor in self.routes:
                    self.receive(*self.routes[descriptor])
                else:
                    self.accept()
            while self.held and self.held[0][0] <= time.monotonic():
                self.deliver(*self.held.popleft()[1:])

    def accept(self):
        client, _ = self.listener.accept()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = socket.socket(socket.AF_UNIX)
        server.connect(self.redis_path)
        for source, target, delay in (client, server, DELAY), (server, client, 0):
            self.routes[source.fileno()] = source, target, delay
            self.poller.register(source, select.EPOLLIN)

    def receive(self, source, target, delay):
        try:
            data = source.recv(65536)
        except ConnectionError:
            data = b""
        if not data:
            self.poller.unregister(source)
            del self.routes[source.fileno()]
        if delay:
            self.held.append((time.monotonic() + delay, target, data))
        else:
            self.deliver(target, data)

    @staticmethod
    def deliver(target, data):
        with suppress(OSError):  # the other end has left
            if data:
                target.sendall(data)
            else:
                target.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    Proxy(socket.socket(fileno=int(sys.argv[1])), sys.argv[2]).serve()
