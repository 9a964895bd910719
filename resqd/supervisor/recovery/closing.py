"""Closes the leases of dead workers, on this host or another.

Recovery knows no policy, which may live in job code. It returns each job that was cut short to the
head of its queue with a mark, and the next worker decides what that means.
"""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from resqd.errors import DirtyExit, InvalidPayload, error_name
from resqd.ipc.slots import Cursor, Slot, SlotFile, State
from resqd.logs import log
from resqd.logs.output import job_fields
from resqd.model import ids
from resqd.store import Server, daemons, leases
from resqd.store.leases import Ending, Lease
from resqd.supervisor.state_dir import EarlierRun
from resqd.system import offspring, processes
from resqd.wire.metadata import CRASHED, INTERRUPTED, Interruption
from resqd.wire.payload import Job, skim
from resqd.wire.records import Failure, failure_record


class SlotSnapshot(NamedTuple):
    """What a dead lane's slot says."""

    cursor: Cursor
    held: tuple[str, float, bytes] | None

    @classmethod
    def of(cls, slot: Slot) -> "SlotSnapshot":
        return cls(slot.cursor, slot.held() if slot.state == State.HELD else None)


def recover(
    server: Server,
    worker: str,
    snapshot: SlotSnapshot | None,
    mark: Interruption,
    silence: float | None = None,
    daemon_died: bool = False,
) -> None:
    """Safe to repeat. Without `snapshot`, any unsettled job in the lease may have been running."""
    while lease := leases.read(server, worker):
        ending, marked = _ending(worker, lease, snapshot, mark, daemon_died)
        if leases.close(server, worker, lease.batch, ending, silence):
            for job in () if mark.is_failure else marked:
                duration_ms = round(mark.duration * 1000, 3)
                log.warning("job.interrupted", **job_fields(job), duration_ms=duration_ms, why=mark.reason)
            return
        if silence is not None:
            return  # It is alive after all.


def recover_daemon(
    server: Server, daemon: str, why: str, silence: float | None, find: Callable[[str], SlotSnapshot | None]
) -> None:
    workers = daemons.workers_of(server, daemon)
    for worker in workers:
        mark = Interruption(INTERRUPTED, why, worker=worker)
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

        def find(worker: str) -> SlotSnapshot | None:
            name, lane = ids.slot_of(worker)
            return SlotSnapshot.of(files[name].slots[lane]) if name in files else None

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
    worker: str, lease: Lease, snapshot: SlotSnapshot | None, mark: Interruption, daemon_died: bool
) -> tuple[Ending, list[Job]]:
    if snapshot is None or snapshot.cursor.batch > lease.batch:  # Ahead of its lease, so Redis lost writes.
        first, last = lease.settled, len(lease.jobs)
    elif snapshot.cursor.batch < lease.batch:  # It died before it saw this batch.
        return Ending(), []
    elif snapshot.held:
        action, delay, data = snapshot.held
        return Ending(snapshot.cursor.position, action, delay, [data]), []
    else:
        first = snapshot.cursor.position
        last = first + (snapshot.cursor.state in (State.RUNNING, State.HELD))

    payloads, marked = [], []
    for position, payload in enumerate(lease.jobs[first:last], first):
        try:
            job = skim(payload, lease.queue, f"{ids.job_id_prefix(worker, lease.batch)}{position}")
        except InvalidPayload:
            job = None
        unjudged = job.metadata.mark if job and job.metadata.mark and job.metadata.mark.is_failure else None
        if mark.kind == CRASHED and (unjudged or not job):
            return _give_up(worker, lease.queue, position, payload, mark), []
        if job:  # Else it fails without running, whatever its history.
            deaths = job.metadata.deaths + daemon_died
            payload = job.metadata._replace(id=job.id, deaths=deaths, mark=unjudged or mark).apply(payload)
            marked.append(job)
        payloads.append(payload)
    return Ending(first, leases.MARK, 0.0, payloads), marked


def _give_up(worker: str, queue: str, position: int, payload: bytes, mark: Interruption) -> Ending:
    """No worker can judge this payload, since reading it is what kills them."""
    failure = Failure.bounded(error_name(DirtyExit), f"{mark.reason} while reading the payload", [])
    log.error("job.failed", job="resqd.InvalidPayload", queue=queue, **failure._asdict())
    return Ending(position, leases.FAIL, 0.0, [failure_record(payload, failure, worker, queue, parse=False)])
