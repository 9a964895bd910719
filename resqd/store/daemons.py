"""The daemons that share a Redis: their heartbeats, and requests from one process to another."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from resqd.store.server import Server, text

_REQUEST_LIFETIME = 60


class Pulse(NamedTuple):
    parked: int  # Writes that wait for a key of the wrong type to go away.
    dead: dict[str, float]  # Each daemon that seems dead, and the silence that must hold to recover it.


def beat(
    server: Server,
    daemon: str,
    dead_after: float,
    longest_gap: float,
    status: Mapping[str, object],
    workers: bool,
) -> Pulse:
    parked, dead = server.run(
        "heartbeat", daemon, dead_after, longest_gap, json.dumps(status), "1" if workers else ""
    )
    return Pulse(parked, {text(dead[i]): float(dead[i + 1]) for i in range(0, len(dead), 2)})


def workers_of(server: Server, daemon: str) -> list[str]:
    return sorted(map(text, server.call("SMEMBERS", server.keys.leases + daemon)))


def forget(server: Server, daemon: str, silence: float | None = None) -> bool:
    return bool(server.run("forget_daemon", daemon, "" if silence is None else silence))


def send_request(server: Server, daemon: str, request: Mapping[str, object]) -> str:
    """Returns the token under which the daemon will answer."""
    token = os.urandom(8).hex()
    server.call("RPUSH", server.keys.inbox + daemon, json.dumps({**request, "token": token}))
    server.call("EXPIRE", server.keys.inbox + daemon, _REQUEST_LIFETIME)
    return token


def take_requests(server: Server, daemon: str) -> list[dict[str, Any]]:
    requests = []
    for entry in server.call("LPOP", server.keys.inbox + daemon, 100) or ():
        with suppress(ValueError, RecursionError):
            if isinstance(request := json.loads(entry), dict) and isinstance(request.get("token"), str):
                requests.append(request)
    return requests


def answer(server: Server, token: str, reply: Mapping[str, object]) -> None:
    server.call("SET", server.keys.reply + token, json.dumps(reply), "EX", _REQUEST_LIFETIME)


def take_answer(server: Server, token: str) -> dict[str, Any] | None:
    reply = server.call("GETDEL", server.keys.reply + token)
    return None if reply is None else dict(json.loads(reply))
