"""Closes the leases of dead workers, on this host or another.

Recovery knows no policy, which may live in job code. It returns each job that was cut short to the
head of its queue with a mark, and the next worker decides what that means.
"""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from resqd import ids, offspring, processes
from resqd.errors import DirtyExit, InvalidPayload, error_name
from resqd.log import log
from resqd.output import job_fields
from resqd.slots import Place, Slot, SlotFile, State
from resqd.store import Server, daemons, leases
from resqd.store.leases import Ending, Lease
from resqd.supervisor.state_dir import EarlierRun
from resqd.wire.payload import Job, skim
from resqd.wire.records import Failure, failure_record
from resqd.wire.stamp import CRASHED, INTERRUPTED, Mark


class Remains(NamedTuple):
    """What a dead lane's slot says."""

    place: Place
    held: tuple[str, float, bytes] | None

    @classmethod
    def of(cls, slot: Slot) -> "Remains":
        return cls(slot.place, slot.held() if slot.state == State.HELD else None)


def recover(
    server: Server,
    worker: str,
    remains: Remains | None,
    mark: Mark,
    silence: float | None = None,
    daemon_died: bool = False,
) -> None:
    """Safe to repeat. Without `remains`, any unsettled job in the lease may have been running."""
    while lease := leases.read(server, worker):
        ending, marked = _ending(worker, lease, remains, mark, daemon_died)
        if leases.close(server, worker, lease.batch, ending, silence):
            for job in () if mark.is_failure else marked:
                duration_ms = round(mark.duration * 1000, 3)
                log.warning("job.interrupted", **job_fields(job), duration_ms=duration_ms, why=mark.reason)
            return
        if silence is not None:
            return  # It is alive after all.


def recover_daemon(
    server: Server, daemon: str, why: str, silence: float | None, find: Callable[[str], Remains | None]
) -> None:
    workers = daemons.workers_of(server, daemon)
    for worker in workers:
        mark = Mark(INTERRUPTED, why, worker=worker)
        recover(server, worker, find(worker), mark, silence, daemon_died=True)
    if daemons.forget(server, daemon, silence) and workers:
        log.warning("daemon.recovered", daemon=daemon, workers=len(workers), why=why)


def recover_host(server: Server, daemon: str, silence: float) -> None:
    recover_daemon(server, daemon, "its host fell silent", silence, lambda _: None)


def recover_run(server: Server, run: EarlierRun) -> None:
    """An earlier daemon in this state folder."""
    if run.is_trusted:
        offspring.kill(run.daemon)  # Or a job's subprocess would run beside its rerun.
        files = _slot_files(run)

        def find(worker: str) -> Remains | None:
            name, lane = ids.slot_of(worker)
            return Remains.of(files[name].slots[lane]) if name in files else None

        recover_daemon(server, run.daemon, "its daemon died", None, find)
    else:
        # If it has not beaten since this host started, it went down with it. Else its heartbeat decides.
        uptime = time.clock_gettime(time.CLOCK_BOOTTIME)
        recover_daemon(server, run.daemon, "its host restarted", uptime, lambda _: None)
    shutil.rmtree(run.folder, ignore_errors=True)


def _slot_files(run: EarlierRun) -> dict[str, SlotFile]:
    """Those whose workers are dead. They die with their supervisor, but may take a moment over it."""
    files, patience = {}, time.monotonic() + 10
    for path in run.folder.glob("?" * ids.TOKEN_LENGTH):
        with suppress(OSError, ValueError):
            file = SlotFile(path)
            while not file.lock() and time.monotonic() < patience:
                time.sleep(0.01)
            if file.lock():
                files[path.name] = file
                processes.kill_leftovers(*file.lineage)  # Its group, in case that bears no label.
    return files


def _ending(
    worker: str, lease: Lease, remains: Remains | None, mark: Mark, daemon_died: bool
) -> tuple[Ending, list[Job]]:
    if remains is None or remains.place.batch > lease.batch:  # Ahead of its lease, so Redis lost writes.
        first, last = lease.settled, len(lease.jobs)
    elif remains.place.batch < lease.batch:  # It died before it saw this batch.
        return Ending(), []
    elif remains.held:
        action, delay, data = remains.held
        return Ending(remains.place.position, action, delay, [data]), []
    else:
        first = remains.place.position
        last = first + (remains.place.state in (State.RUNNING, State.HELD))

    payloads, marked = [], []
    for position, payload in enumerate(lease.jobs[first:last], first):
        try:
            job = skim(payload, lease.queue, f"{ids.job_id_prefix(worker, lease.batch)}{position}")
        except InvalidPayload:
            job = None
        unjudged = job.stamp.mark if job and job.stamp.mark and job.stamp.mark.is_failure else None
        if mark.kind == CRASHED and (unjudged or not job):
            return _give_up(worker, lease.queue, position, payload, mark), []
        if job:  # Else it fails without running, whatever its history.
            deaths = job.stamp.deaths + daemon_died
            payload = job.stamp._replace(id=job.id, deaths=deaths, mark=unjudged or mark).apply(payload)
            marked.append(job)
        payloads.append(payload)
    return Ending(first, leases.MARK, 0.0, payloads), marked


def _give_up(worker: str, queue: str, position: int, payload: bytes, mark: Mark) -> Ending:
    """No worker can judge this payload, since reading it is what kills them."""
    failure = Failure.bounded(error_name(DirtyExit), f"{mark.reason} while reading the payload", [])
    log.error("job.failed", job="resqd.InvalidPayload", queue=queue, **failure._asdict())
    return Ending(position, leases.FAIL, 0.0, [failure_record(payload, failure, worker, queue, parse=False)])
