"""The ids of daemons, workers and jobs."""

import os
import re
import socket
from collections.abc import Sequence

TOKEN_LENGTH = 12
_AWKWARD = re.compile(r"[:/\\\s]")


def token() -> str:
    """Host names and pids repeat, in containers above all, so every id has one of these."""
    return os.urandom(TOKEN_LENGTH // 2).hex()


def daemon_id() -> str:
    return f"{_plain(socket.gethostname())}:{os.getpid()}-{token()}"


def worker_id(pid: int, slot_file: str, queues: Sequence[str]) -> str:
    """Resque's host:pid:queues. Under the bare host name, a starting Ruby worker would unregister it."""
    # resque-web raises on a worker with exclusions alone, so they are what a long list loses first.
    listed = ",".join(sorted(map(_plain, queues), key=lambda name: name.startswith("!")))[:200].rstrip(",")
    return f"{_plain(socket.gethostname())}-resqd:{pid}-{slot_file}-0:{listed}"


def is_own_worker(worker: str) -> bool:
    return worker.partition(":")[0].endswith("-resqd")


def slot_of(worker: str) -> tuple[str, int]:
    """The name of a worker's slot file, and the lane there that the id stands for."""
    _pid, slot_file, lane = worker.split(":")[1].split("-")
    return slot_file, int(lane)


def lane_id(worker: str, lane: int) -> str:
    """The id under which Resque shows one of a worker's lanes. The first has the worker's own."""
    host, process, queues = worker.split(":", 2)
    return f"{host}:{process.rpartition('-')[0]}-{lane}:{queues}"


def job_id(slot_file: str, lane: int, batch: int, position: int | str = "") -> str:
    """The id of a job that came without one. Its worker and the supervisor each derive it."""
    return f"{slot_file}{lane or ''}-{batch}-{position}"


def _plain(name: str) -> str:
    return _AWKWARD.sub("_", name)
