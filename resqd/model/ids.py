"""The ids of daemons, workers and jobs."""

import os
import re
import socket
from collections.abc import Sequence
from functools import lru_cache

TOKEN_LENGTH = 12
_AWKWARD = re.compile(r"[:/\\\s]")


def token() -> str:
    """Host names and pids repeat, in containers above all, so every id has one of these."""
    return os.urandom(TOKEN_LENGTH // 2).hex()


def daemon_id() -> str:
    return f"{_plain(socket.gethostname())}:{os.getpid()}-{token()}"


def worker_id(pid: int, slot_file: str, lane: int, queues: Sequence[str]) -> str:
    """Resque's host:pid:queues. Under the bare host name, a starting Ruby worker would unregister it."""
    # resque-web raises on a worker with exclusions alone, so they are what a long list loses first.
    listed = ",".join(sorted(map(_plain, queues), key=lambda name: name.startswith("!")))[:200].rstrip(",")
    return f"{_plain(socket.gethostname())}-resqd:{pid}-{slot_file}-{lane}:{listed}"


def is_own_worker(worker: str) -> bool:
    return worker.partition(":")[0].endswith("-resqd")


def slot_of(worker: str) -> tuple[str, int]:
    """The name of a worker's slot file, and its lane there."""
    _pid, slot_file, lane = worker.split(":")[1].split("-")
    return slot_file, int(lane)


def job_id_prefix(worker: str, batch: int) -> str:
    """With a position after it, the id of a job that came without one. Recovery derives the same."""
    return f"{_short(worker)}-{batch}-"


@lru_cache(1024)
def _short(worker: str) -> str:
    slot_file, lane = slot_of(worker)
    return f"{slot_file}{lane or ''}"


def _plain(name: str) -> str:
    return _AWKWARD.sub("_", name)
