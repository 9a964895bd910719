"""The workers of every Resque on this Redis, and the jobs that they are running."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from resqd.admin.entries import Entry, base_name, entry_fields, shown_job
from resqd.errors import Error
from resqd.store import Server, daemons, workers
from resqd.store.server import text
from resqd.wire.dates import read_time
from resqd.wire.payload import parse_leniently

T = TypeVar("T")

_PATIENCE = 5.0
_KILLED_WITHIN = 7.0


@dataclass
class RunningJob(Entry):
    worker: str
    host: str
    daemon: str | None  # None under another Resque.
    elapsed: float | None


@dataclass
class Worker:
    id: str
    host: str
    queues: list[str]
    daemon: str | None  # None for a worker of another Resque.
    is_silent: bool  # Its heartbeat is over five minutes old.
    job: RunningJob | None  # resqd shows a job once it has run for some 30 ms, or 250 ms with threads.


class Workers:
    def __init__(self, server: Server) -> None:
        self._server = server

    def all(self) -> list[Worker]:
        now = self._server.now()
        return [self._read(worker, stored, now) for worker, stored in workers.read_all(self._server).items()]

    def running(self, id: str | None = None) -> list[RunningJob]:
        """The longest running first. With `id`, only that job."""
        jobs = [worker.job for worker in self.all() if worker.job and id in (None, worker.job.id)]
        return sorted(jobs, key=lambda job: -(job.elapsed or 0))

    def stack(self, id: str) -> list[str]:
        """Where the running job with that id is, innermost call first."""
        for job in self.running(id):
            if (answer := self._ask(job, "stack"))["found"] and self.running(id):
                return list(answer["backtrace"])
        raise Error(f"no job with the id {id} is running")

    def interrupt(self, job: RunningJob) -> bool | None:
        """Cancel it. Returns whether it has stopped since, or None if it had ended already."""
        if not self._ask(job, "cancel")["found"]:
            return None
        return bool(
            _poll(lambda: job.worker not in [one.worker for one in self.running(job.id)], _KILLED_WITHIN)
        )

    def _ask(self, job: RunningJob, action: str) -> dict[str, Any]:
        if job.daemon is None:
            raise Error(f"{job.id} is running on {job.worker}, which is not a resqd worker")
        request = {"action": action, "worker": job.worker, "id": job.id}
        token = daemons.send_request(self._server, job.daemon, request)
        if answer := _poll(lambda: daemons.take_answer(self._server, token), _PATIENCE):
            return answer
        raise Error(f"the daemon on {job.host} did not answer within {_PATIENCE:g}s")

    def _read(self, worker: str, stored: workers.Registration, now: float) -> Worker:
        parts, summary = worker.split(":", 2), parse_leniently(stored.summary)
        daemon = text(stored.daemon) or summary.get("daemon")
        host, queues = parts[0].removesuffix("-resqd") if daemon else parts[0], "".join(parts[2:])
        job = None
        if stored.record:
            record = parse_leniently(stored.record)
            started_at = summary.get("started_at") or read_time(str(record.get("run_at")))
            queue = base_name(record.get("queue"), self._server.suffix)
            job = RunningJob(
                **entry_fields(shown_job(record.get("payload"), stored.record, queue)),
                worker=worker,
                host=host,
                daemon=daemon,
                elapsed=max(0.0, now - started_at) if started_at else None,
            )
            job.ref = worker
            job.id, job.attempt = summary.get("id", job.id), summary.get("attempt", job.attempt)
        is_silent = now - (read_time(text(stored.heartbeat)) or now) > workers.PRUNED_AFTER
        return Worker(worker, host, list(filter(None, queues.split(","))), daemon, is_silent, job)


def _poll(condition: Callable[[], T], timeout: float) -> T:
    deadline = time.monotonic() + timeout
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result
