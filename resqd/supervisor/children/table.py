"""Every child process, of every generation, from its birth until its leases are closed."""

import os
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from resqd import ipc
from resqd.ipc.slots import BUCKETS, OUTCOMES
from resqd.logs import log
from resqd.model.units import format_duration
from resqd.store import Server
from resqd.supervisor.children.child import Child
from resqd.supervisor.children.deadlines import DeadlineMonitor
from resqd.supervisor.children.worker import WorkerHandle
from resqd.supervisor.loop import Loop
from resqd.supervisor.recovery import blame, closing
from resqd.supervisor.threads.executor import RedisExecutor
from resqd.supervisor.threads.log_writer import LogWriter
from resqd.supervisor.threads.outage import Outage
from resqd.system import offspring
from resqd.system.processes import describe_exit

# When all processes are killed at once, the workers may go first. That is not their jobs' fault.
_KILL_SETTLES = 0.1
_OUTPUT_BUDGET = 0.003
_NO_TOTALS = [0.0] * (len(OUTCOMES) + len(BUCKETS) + 1)


class ProcessTable:
    def __init__(
        self, loop: Loop, log_lines: LogWriter, server: Server, outage: Outage, daemon: str, run_dir: Path
    ) -> None:
        self.loop, self.daemon, self.run_dir = loop, daemon, run_dir
        self._log_lines, self._server, self._outage = log_lines, server, outage
        self.executor = RedisExecutor(outage)
        self._deadlines = DeadlineMonitor(server, self.executor)
        self._others: list[Child] = []
        self.workers: list[WorkerHandle] = []
        self.busy: Counter[str] = Counter()
        self.restarts: Counter[str] = Counter()
        self._past_totals: defaultdict[str, list[float]] = defaultdict(lambda: _NO_TOTALS)
        self._wake_pipes: defaultdict[str, ipc.WakePipe] = defaultdict(ipc.WakePipe.create)
        self._ring_at: dict[str, float] = {}
        self._unusable: set[str] = set()

    def wake_pipe(self, pool: str) -> ipc.WakePipe:
        return self._wake_pipes[pool]

    def execute(
        self,
        child: Child,
        argv: Sequence[str],
        environment: Mapping[str, str],
        spec: object,
        more: Mapping[int, int],
    ) -> None:
        child.execute(argv, environment, spec, {ipc.LOG_FD: self._log_lines.children.fileno(), **more})
        self._others.append(child)

    def fork(
        self, template: Child, pool: str, threads: int, hear: Callable[[ipc.Message], None]
    ) -> WorkerHandle:
        worker = WorkerHandle(
            self.loop, pool, threads, self._wake_pipes[pool], self.run_dir, partial(self._hear, pool, hear)
        )
        worker.fork_from(template)
        self.workers.append(worker)
        return worker

    @property
    def has_processes(self) -> bool:
        return bool(self._others) or any(not worker.ending for worker in self.workers)

    def reap(self) -> None:
        """Orphans too: jobs' subprocesses come to a subreaper, and everything comes to PID 1."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            for child in [*self._others, *self.workers]:
                if child.pid is None:
                    child.receive()
                if child.pid == pid and not child.ending:
                    was_killed = os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGKILL
                    self._bury(child, describe_exit(status), was_killed)

    def step(self, now: float, stop_timeout: float) -> None:
        self.busy.clear()
        for worker in list(self.workers):
            if worker.is_stillborn and not worker.ending:
                self._bury(worker, "was never started", was_killed=False)
            elif busy := self._deadlines.watch(worker, now):
                self.busy[worker.pool] += busy
            if worker.recover_at is not None and now >= worker.recover_at:
                self._recover(worker)
            elif not worker.ending and worker.slot_file.retiring and worker.has_lingered(now, stop_timeout):
                worker.kill(f"not stopped within start_timeout ({format_duration(stop_timeout)})")
        for child in [*self._others, *self.workers] if not self._log_lines.is_full else ():
            if not child.ending and child.wants_draining(now):
                child.drain_output(now + _OUTPUT_BUDGET)
        for pool in [pool for pool, due in self._ring_at.items() if due <= now]:
            del self._ring_at[pool]
            self._wake_pipes[pool].wake()

    def next_ring(self, now: float) -> float:
        return min(self._ring_at.values(), default=now + 3600) - now

    def grant(self, pool: str, capacity: int, newcomers: Sequence[WorkerHandle], paused: bool) -> None:
        """A lane starts only when another has given up its place, so a pool never runs too many jobs."""
        waiting = [
            worker
            for worker in newcomers
            if worker.is_serving and worker.slot_file.granted < len(worker.lanes)
        ]
        if not waiting:
            return
        free = capacity - sum(worker.places for worker in self.workers if worker.pool == pool)
        for worker in waiting:
            if worker.is_ready and free > 0:
                lanes = min(free, len(worker.lanes) - worker.slot_file.granted)
                worker.slot_file.paused = paused
                worker.slot_file.granted += lanes
                worker.nudge()
                free -= lanes

    def set_paused(self, paused: bool) -> None:
        for worker in self.workers:
            worker.slot_file.paused = paused
            worker.nudge()
        for wake_pipe in self._wake_pipes.values():
            wake_pipe.wake()

    def cut_short(self) -> None:
        for worker in self.workers:
            if not worker.ending:
                worker.is_cut_short = True
                worker.kill()

    def totals(self, pool: str) -> list[float]:
        """As `Slot.totals`, over all the workers that the pool has had."""
        return _add(self._past_totals[pool], [worker for worker in self.workers if worker.pool == pool])

    def _hear(self, pool: str, hear: Callable[[ipc.Message], None], message: ipc.Message) -> None:
        match message:
            case {"kind": "redis", "worker": worker, "error": None}:
                self._outage.clear(worker)
            case {"kind": "redis", "worker": worker, "error": error}:
                self._outage.report(worker, error)
            case {"kind": "ring_in", "seconds": seconds}:
                due = time.monotonic() + seconds
                self._ring_at[pool] = min(due, self._ring_at.get(pool, due))
            case {"kind": "retiring", "why": why}:
                (log.debug if why == "max_jobs" else log.info)("worker.retiring", pool=pool, why=why)
            case {"kind": "unusable", "queue": queue} if queue not in self._unusable:
                self._unusable.add(queue)
                log.warning(
                    "queue.skipped",
                    queue=queue,
                    why="its key has another type than Resque's, so it is left alone",
                )
            case _:
                hear(message)

    def _bury(self, child: Child, ending: str, was_killed: bool) -> None:
        if child.pid and isinstance(child, WorkerHandle):
            offspring.kill(self.daemon, child.pid)
        child.end(ending)
        if not isinstance(child, WorkerHandle):
            self._others.remove(child)
            return
        if not child.is_dismissed:
            self.restarts[child.pool] += 1
            child.wake_pipe.wake()  # In case the last ring was meant for it.
        if child.is_crashed and child.is_ready and not child.is_cut_short:
            log.warning("worker.died", pool=child.pool, pid=child.pid, how=child.last_words("it")["message"])
        by_stranger = was_killed and not child.is_cut_short and not child.kill_at
        child.recover_at = child.died_at + (_KILL_SETTLES if by_stranger else 0)

    def _recover(self, worker: WorkerHandle) -> None:
        worker.recover_at = None
        cases = [
            (lane.id, closing.SlotSnapshot.of(lane.slot), mark) for lane, mark in blame.assign(worker).items()
        ]

        def close_leases() -> None:
            for case in cases:
                closing.recover(self._server, *case)
            self.loop.call_soon(partial(self._release, worker))

        if cases:
            self.executor.submit(close_leases)
        else:
            self._release(worker)

    def _release(self, worker: WorkerHandle) -> None:
        self._past_totals[worker.pool] = _add(self._past_totals[worker.pool], [worker])
        self.workers.remove(worker)
        worker.slot_file.remove()
        for lane in worker.lanes:
            self._outage.clear(lane.id)


def _add(totals: list[float], workers: Sequence[WorkerHandle]) -> list[float]:
    rows = [lane.slot.totals() for worker in workers for lane in worker.lanes if lane.slot.state]
    return list(map(sum, zip(totals, *rows, strict=True)))
