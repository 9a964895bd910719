"""The daemons that share a Redis: their heartbeats, and requests from one process to another."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from resqd.model.status import DaemonStatus
from resqd.store.server import Server, text
from resqd.wire import status as wire_status

_REQUEST_LIFETIME = 60


class Pulse(NamedTuple):
    is_full: bool  # Redis refuses new jobs.
    parked: int  # Writes that wait for a key of the wrong type to go away.
    dead: dict[str, float]  # Each daemon that seems dead, and the silence that must hold to recover it.


def beat(
    server: Server,
    daemon: str,
    dead_after: float,
    longest_gap: float,
    status: DaemonStatus,
    workers: bool,
) -> Pulse:
    is_full, parked, dead = server.run(
        "heartbeat",
        daemon=daemon,
        dead_after=dead_after,
        longest_gap=longest_gap,
        status=wire_status.encode(status),
        with_workers=workers,
    )
    return Pulse(bool(is_full), parked, {text(dead[i]): float(dead[i + 1]) for i in range(0, len(dead), 2)})


def statuses(server: Server) -> list[DaemonStatus]:
    """What each daemon last said about itself, with the seconds since then as its silence."""
    found, now = [], server.now()
    for daemon in server.call("ZRANGE", server.keys.daemons, 0, -1):
        beat, status = server.call("HMGET", server.keys.daemon + text(daemon), "beat", "status")
        if status:
            found.append(replace(wire_status.decode(status), silence=max(0.0, now - float(beat))))
    return found


def workers_of(server: Server, daemon: str) -> list[str]:
    return sorted(map(text, server.call("SMEMBERS", server.keys.leases + daemon)))


def forget(server: Server, daemon: str, silence: float | None = None) -> bool:
    return bool(server.run("forget_daemon", daemon=daemon, silence=silence))


def send_request(server: Server, daemon: str, request: Mapping[str, object]) -> str:
    """Returns the token under which the daemon will answer."""
    token = os.urandom(8).hex()
    entry = json.dumps({**request, "token": token})
    server.write_anyway("RPUSH", server.keys.inbox + daemon, entry, lifetime=_REQUEST_LIFETIME)
    return token


def nudge(server: Server, daemon: str) -> None:
    """Write to a daemon's inbox, which wakes the thread that listens for it."""
    server.write_anyway("RPUSH", server.keys.inbox + daemon, "", lifetime=_REQUEST_LIFETIME)


def take_requests(server: Server, daemon: str) -> list[dict[str, Any]]:
    requests = []
    for entry in server.call("LPOP", server.keys.inbox + daemon, 100) or ():
        with suppress(ValueError, RecursionError):
            if isinstance(request := json.loads(entry), dict) and isinstance(request.get("token"), str):
                requests.append(request)
    return requests


def answer(server: Server, token: str, reply: Mapping[str, object]) -> None:
    server.write_anyway("SET", server.keys.reply + token, json.dumps(reply), lifetime=_REQUEST_LIFETIME)


def take_answer(server: Server, token: str) -> dict[str, Any] | None:
    reply = server.call("GETDEL", server.keys.reply + token)
    return None if reply is None else dict(json.loads(reply))
