"""Closes the leases of dead workers, on this host or another. It has a thread to itself."""

import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from resqd.ipc.slots import Phase, SlotFile
from resqd.logs import log
from resqd.logs.output import job_fields
from resqd.model import ids
from resqd.model.metadata import INTERRUPTED, Interruption
from resqd.store import Server, daemons, leases
from resqd.supervisor.children.worker import WorkerHandle
from resqd.supervisor.loop import Loop
from resqd.supervisor.recovery import blame, decisions
from resqd.supervisor.recovery.decisions import Decision, SlotSnapshot
from resqd.supervisor.state_dir import Run
from resqd.supervisor.threads.executor import RedisExecutor
from resqd.system import offspring, processes


class Recoverer:
    def __init__(self, server: Server, executor: RedisExecutor, loop: Loop, earlier_runs: list[Run]) -> None:
        self._server, self._executor, self._loop = server, executor, loop
        self._earlier_runs = set(earlier_runs)
        self._silent_hosts: set[str] = set()
        for run in earlier_runs:
            executor.submit(partial(self._recover_run, run))

    @property
    def has_recovered(self) -> bool:
        """No worker claims until the jobs of the last daemon in this state folder are back in line."""
        return not self._earlier_runs

    def recover_worker(self, worker: WorkerHandle, afterwards: Callable[[], None]) -> None:
        """One of this daemon's own. `afterwards` runs on the main loop, and until then its slots stay."""
        if not worker.slot_file.granted or worker.slot_file.phase == Phase.CLOSED:
            afterwards()
            return
        causes = blame.assign(_death_of(worker))

        def close() -> None:
            self._close(worker.id, f"its worker {worker.ending}", worker.slot_file, causes)
            self._loop.call_soon(afterwards)

        self._executor.submit(close, is_urgent=True)  # Its replacement waits for this.

    def recover_unknown(self, worker: str) -> None:
        """A lease of this daemon's that came back when Redis returned to an older state."""
        self._executor.submit(partial(self._close, worker, "Redis went back to a time when it was running"))

    def recover_host(self, daemon: str, silence: float) -> None:
        """From any thread. Each of its workers is a task of its own, so that more urgent ones can pass."""

        def list_workers() -> None:
            workers, why = daemons.workers_of(self._server, daemon), "its host fell silent"
            for worker in workers:
                self._executor.submit(partial(self._close, worker, why, silence=silence, daemon_died=True))
            self._executor.submit(partial(self._forget, daemon, len(workers), why, silence))

        if daemon not in self._silent_hosts:
            self._silent_hosts.add(daemon)
            self._executor.submit(list_workers)

    def _recover_run(self, run: Run) -> None:
        files: Mapping[str, SlotFile] = {}
        if run.is_trusted:
            files, why, silence = _slot_files(run), "its daemon died", None
            offspring.kill(run.daemon)  # Or a job's subprocess would run beside its rerun.
        else:
            # If it has not beaten since this host started, it went down with it. Else its heartbeat decides.
            why, silence = "its host restarted", time.clock_gettime(time.CLOCK_BOOTTIME)
        workers = daemons.workers_of(self._server, run.daemon)
        for worker in workers:
            self._close(worker, why, files.get(ids.slot_of(worker)[0]), silence=silence, daemon_died=True)
        self._forget(run.daemon, len(workers), why, silence)
        shutil.rmtree(run.folder, ignore_errors=True)
        self._loop.call_soon(partial(self._earlier_runs.remove, run))

    def _forget(self, daemon: str, workers: int, why: str, silence: float | None) -> None:
        if daemons.forget(self._server, daemon, silence) and workers:
            log.warning("daemon.recovered", daemon=daemon, workers=workers, why=why)
        self._silent_hosts.discard(daemon)

    def _close(
        self,
        worker: str,
        why: str,
        slots: SlotFile | None = None,
        causes: Mapping[int, Interruption] | None = None,
        silence: float | None = None,
        daemon_died: bool = False,
    ) -> None:
        """Safe to repeat. `causes` is by lane, and `why` serves for the other lanes."""
        first_lane, other = ids.slot_of(worker)[1], Interruption(INTERRUPTED, why, worker=worker)
        while lease := leases.read(self._server, worker):
            decided = []
            for batch in lease.batches:
                lane = first_lane + int(batch.lane)
                snapshot = SlotSnapshot.of(slots.slot(lane)) if slots else None
                cause = (causes or {}).get(lane, other)
                decided.append((decisions.decide(worker, batch, snapshot, cause, daemon_died), cause))
            reports = [one.report for one, _ in decided]
            if leases.close(self._server, worker, lease.number, reports, silence, not lease.is_whole):
                for decision, cause in decided:
                    _log(decision, cause)
                if lease.is_whole:
                    return
            elif silence is not None:
                return  # It is alive after all.


def _death_of(worker: WorkerHandle) -> blame.Death:
    slots = [worker.slot_file.slot(lane) for lane, _, _ in worker.slot_file.working_lanes()]
    lanes = [
        blame.WorkingLane(
            slot.lane,
            slot.thread,
            ran_for=max(0.0, worker.died_at - slot.started),
            timeout=slot.deadline - slot.started,
            is_overrunning=worker.is_overrunning(slot.lane),
            is_at_fault=slot.is_at_fault,
            is_cancelled=slot.is_cancelled,
        )
        for slot in slots
    ]
    was_stuck, dumped = worker.kill_at is not None, worker.slot_file.take_stacks()
    return blame.Death(worker.id, worker.ending or "", lanes, was_stuck, worker.is_cut_short, dumped)


def _slot_files(run: Run) -> dict[str, SlotFile]:
    """Those whose workers are dead. They die with their supervisor, but may take a moment over it."""
    files, patience = {}, time.monotonic() + 10
    for path in run.folder.glob("?" * ids.TOKEN_LENGTH):
        with suppress(OSError, ValueError):
            file = SlotFile(path)
            while not file.lock() and time.monotonic() < patience:
                time.sleep(0.01)
            if file.lock():
                files[path.name] = file
                processes.kill_leftovers(file.group, file.session)  # In case they bear no label.
    return files


def _log(decision: Decision, cause: Interruption) -> None:
    if decision.given_up:
        job, error = decision.given_up
        log.error("job.failed", **job_fields(job), **error._asdict())
    for job in () if cause.is_failure else decision.interrupted:
        log.warning(
            "job.interrupted",
            **job_fields(job),
            duration_ms=round(cause.duration * 1000, 3),
            why=cause.reason,
        )
