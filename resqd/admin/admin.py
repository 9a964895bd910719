"""The admin API's front door."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from resqd import config
from resqd.admin import daemons
from resqd.admin.delayed import Delayed
from resqd.admin.entries import Entry, shown_job
from resqd.admin.failed import Failed
from resqd.admin.filter import Filter
from resqd.admin.queues import Queues
from resqd.admin.status import Status, Totals, problems_in_redis
from resqd.admin.workers import Workers
from resqd.config import settings
from resqd.errors import Cancelled, Error, StoreError, error_name
from resqd.model import ids
from resqd.model.outcome import Outcome
from resqd.model.status import DaemonStatus, ScheduleStatus
from resqd.store import Server, workers
from resqd.store.job_lists import Move
from resqd.wire import records
from resqd.wire.payload import parse_leniently


@dataclass
class Cancellation:
    job: Entry
    was: str  # running, delayed or queued.
    has_stopped: bool  # A job in a thread may go on until the others in its process have finished.


class Admin:
    """Safe to share between threads. Any call but `status` raises `resqd.StoreError` without Redis."""

    def __init__(self, url: str, *, namespace: str = "resque", priority_suffix: str = "_prioritized") -> None:
        self._open(Server.at(url, namespace, priority_suffix), lambda: None)

    @classmethod
    def from_config(cls, file: str | os.PathLike[str] | None = None) -> Self:
        """For the Redis that `resqd run` would use with that file."""
        found = config.config_file(file)
        return cls.from_settings(config.load(found).redis, found)

    @classmethod
    def from_settings(
        cls, redis: settings.Redis, file: Path | None, control_socket: Path | None = None
    ) -> Self:
        admin = cls.__new__(cls)
        admin._open(Server(redis), partial(daemons.ask_local, file, control_socket))
        return admin

    def _open(self, server: Server, ask_local: Callable[[], DaemonStatus | None]) -> None:
        self._server, self._ask_local = server, ask_local
        self.queues = Queues(self._server, self.daemons)
        self.workers = Workers(self._server)
        self.failed = Failed(self._server)
        self.delayed = Delayed(self._server)

    def local_daemon(self) -> DaemonStatus | None:
        """The one on this host with this config file. Asking it needs no Redis."""
        return self._ask_local()

    def daemons(self) -> list[DaemonStatus]:
        return daemons.read_all(self._server, self._ask_local())

    def schedules(self) -> list[ScheduleStatus]:
        """Those of all daemons, the next to run first."""
        found = {schedule.name: schedule for daemon in self.daemons() for schedule in daemon.schedules}
        return sorted(found.values(), key=lambda schedule: schedule.next_run or 0)

    def status(self) -> Status:
        local = self._ask_local()
        try:
            found = daemons.read_all(self._server, local)
            queues = sorted(Queues(self._server, lambda: found).all(), key=lambda queue: -queue.size)
            busy = sum(pool.busy for one in found if one.state != "silent" for pool in one.pools)
            totals = Totals(
                *workers.counts(self._server),
                sum(queue.size for queue in queues),
                busy + sum(not job.daemon for job in self.workers.running()),
                self.delayed.count(),
                self.failed.count(),
            )
            problems = [] if found else ["no daemon is running"]
            problems += problems_in_redis(self._server, queues if found else [])
            return Status(problems, found, totals, queues, self.queues.are_all_paused())
        except StoreError as error:
            return Status([] if local and local.redis_error else [str(error)], [local] if local else [])

    def cancel(self, id: str) -> Cancellation:
        """Stop or remove the job with that id, and record it as failed. Raises Error if there is none."""
        # Look in the order in which jobs move, so that one which moves meanwhile is still found.
        for look in (self._cancel_running, self._cancel_delayed, self._cancel_queued, self._cancel_running):
            if cancellation := look(id):
                return cancellation
        raise Error(f"no running, delayed or queued job has the id {id}")

    def close(self) -> None:
        self._server.close()

    def _cancel_running(self, id: str) -> Cancellation | None:
        for job in self.workers.running(id):
            if (has_stopped := self.workers.interrupt(job)) is not None:
                return Cancellation(job, "running", has_stopped)
        return None

    def _cancel_delayed(self, id: str) -> Cancellation | None:
        for job in self.delayed.find(Filter(id=id)):
            if self.delayed.replace(Filter(ref=job.ref), partial(_record, job)).count:
                return Cancellation(job, "delayed", True)
        return None

    def _cancel_queued(self, id: str) -> Cancellation | None:
        for queue in self.queues.all():
            for job in self.queues.find(queue.name, Filter(id=id)) if queue.size and queue.name else ():
                if self.queues.replace(job.queue, Filter(ref=job.ref), partial(_record, job)).count:
                    return Cancellation(job, "queued", True)
        return None


def _record(entry: Entry, payload: bytes) -> Move:
    error = records.ErrorReport(error_name(Cancelled), "cancelled by an operator before it ran", [])
    job = shown_job(parse_leniently(payload), payload, entry.queue)
    worker = ids.worker_id(os.getpid(), "admin", ["cancel"])
    return Outcome("fail", records.failure_record(payload, job, error, worker))
