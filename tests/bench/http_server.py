"""Answers each GET after a wait: `python http_server.py LISTENING_FD SECONDS`.

It shares two cores with what it measures, so it does little: it keeps connections open, parses nothing but
the end of a request, and has one timer for all the answers that are due.
"""

import asyncio
import socket
import sys
import time
from collections import deque

ANSWER = b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 11\r\n\r\n{"ok":true}'


class Answers:
    def __init__(self, wait):
        self.wait = wait
        self.held = deque()

    def hold(self, transport):
        if not self.held:
            asyncio.get_running_loop().call_later(self.wait, self.send_due)
        self.held.append((time.monotonic() + self.wait, transport))

    def send_due(self):
        now = time.monotonic()
        while self.held and self.held[0][0] <= now:
            self.held.popleft()[1].write(ANSWER)
        if self.held:
            asyncio.get_running_loop().call_at(self.held[0][0], self.send_due)


class Connection(asyncio.Protocol):
    def __init__(self, answers):
        self.answers = answers
        self.unread = b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for _ in requests:
            self.answers.hold(self.transport)


async def serve(listener, wait):
    answers, loop = Answers(wait), asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(answers), sock=listener, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(socket.socket(fileno=int(sys.argv[1])), float(sys.argv[2])))
