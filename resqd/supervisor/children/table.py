"""Every child process, of every generation, from its birth until its lease is closed."""

import os
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from resqd import ipc
from resqd.ipc import messages
from resqd.ipc.messages import Message
from resqd.ipc.slots import State
from resqd.logs import log
from resqd.model.status import BUCKETS, OUTCOMES
from resqd.model.units import format_duration
from resqd.store import Server
from resqd.supervisor.children import deadlines
from resqd.supervisor.children.child import Child
from resqd.supervisor.children.pool_link import PoolLink
from resqd.supervisor.children.slow_jobs import SlowJobs
from resqd.supervisor.children.worker import WorkerHandle
from resqd.supervisor.loop import Loop
from resqd.supervisor.recovery.recoverer import Recoverer
from resqd.supervisor.state_dir import Run
from resqd.supervisor.threads.executor import RedisExecutor
from resqd.supervisor.threads.log_writer import LogWriter
from resqd.supervisor.threads.outage import Outage
from resqd.system import offspring
from resqd.system.processes import describe_exit

Hear = Callable[[Message], None]

# When all processes are killed at once, the workers may go first. That is not their jobs' fault.
_KILL_SETTLES = 0.1
_OUTPUT_BUDGET = 0.003
_LOOK_EVERY = 25e-6  # For each lane in use, so that watching thousands costs little.
_NO_TOTALS = [0.0] * (len(OUTCOMES) + len(BUCKETS) + 1)


@dataclass
class _Watch:
    slow_jobs: SlowJobs
    next_look: float = 0.0


class ProcessTable:
    def __init__(
        self,
        run: Run,
        loop: Loop,
        log_writer: LogWriter,
        server: Server,
        executor: RedisExecutor,
        outage: Outage,
        recoverer: Recoverer,
        after_waking: Callable[[], None],
    ) -> None:
        self._run, self._loop, self._log_writer, self._server = run, loop, log_writer, server
        self._executor, self._outage, self._recoverer, self._after_waking = (
            executor,
            outage,
            recoverer,
            after_waking,
        )
        self._others: list[Child] = []
        self._watches: dict[WorkerHandle, _Watch] = {}
        self._links: defaultdict[str, PoolLink] = defaultdict(PoolLink.create)
        self._past_totals: defaultdict[str, list[float]] = defaultdict(lambda: _NO_TOTALS)
        self._wake_at: dict[str, float] = {}
        self._unusable: set[str] = set()
        self.restarts: Counter[str] = Counter()

    @property
    def workers(self) -> list[WorkerHandle]:
        return list(self._watches)

    @property
    def has_processes(self) -> bool:
        return bool(self._others) or any(not worker.ending for worker in self._watches)

    def link(self, pool: str) -> PoolLink:
        return self._links[pool]

    def busy(self, pool: str | None = None) -> int:
        return sum(worker.busy for worker in self._watches if pool in (None, worker.pool))

    def totals(self, pool: str) -> list[float]:
        """As `SlotFile.totals`, over all the workers that the pool has had."""
        return _add(self._past_totals[pool], [worker for worker in self._watches if worker.pool == pool])

    def spawn(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        spec: object,
        more: Mapping[int, int],
        hear: Hear,
    ) -> Child:
        child = Child(self._loop, hear)
        child.execute(argv, environment, spec, {ipc.LOG_FD: self._log_writer.children.fileno(), **more})
        self._others.append(child)
        return child

    def fork(self, template: Child, pool: str, lanes: int, hear: Hear) -> WorkerHandle:
        wake_pipe = self._links[pool].wake_pipe
        worker = WorkerHandle(
            self._loop, pool, lanes, wake_pipe, self._run.folder, partial(self._hear, pool, hear)
        )
        worker.fork_from(template)
        self._watches[worker] = _Watch(SlowJobs(worker, self._server, self._executor, self._run.daemon))
        return worker

    def reap(self) -> None:
        """Orphans too: jobs' subprocesses come to a subreaper, and everything comes to PID 1."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            for child in [*self._others, *self._watches]:
                if child.pid is None:
                    child.receive()
                if child.pid == pid and not child.ending:
                    was_killed = os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGKILL
                    self._bury(child, describe_exit(status), was_killed)

    def step(self, now: float, stop_timeout: float) -> None:
        for worker, watch in list(self._watches.items()):
            if worker.is_stillborn and not worker.ending:
                self._bury(worker, "was never started", was_killed=False)
            elif not worker.ending and now >= watch.next_look:
                self._look_at(worker, watch, now, stop_timeout)
        for child in [*self._others, *self._watches] if not self._log_writer.is_full else ():
            if not child.ending and child.wants_draining(now):
                child.drain_output(now + _OUTPUT_BUDGET)

    def grant(self, pool: str, capacity: int, newcomers: Sequence[WorkerHandle], paused: bool) -> None:
        """A lane starts only when another has given up its place, so a pool never runs too many jobs."""
        waiting = [one for one in newcomers if one.is_serving and one.slot_file.granted < one.slot_file.lanes]
        if not waiting:
            return
        free = capacity - sum(worker.places for worker in self._watches if worker.pool == pool)
        for worker in waiting:
            if worker.is_ready and free > 0:
                lanes = min(free, worker.slot_file.lanes - worker.slot_file.granted)
                worker.slot_file.paused = paused
                worker.slot_file.granted += lanes
                worker.nudge()
                free -= lanes

    def set_paused(self, paused: bool) -> None:
        for worker in self._watches:
            worker.slot_file.paused = paused
            worker.nudge()
        for link in self._links.values():
            link.wake_pipe.wake()

    def have_workers_check_in(self) -> None:
        for worker in self._watches:
            worker.slot_file.check_ins += 1
            worker.nudge()

    def cut_short(self) -> None:
        for worker in self._watches:
            if not worker.ending:
                worker.is_cut_short = True
                worker.kill()

    def _look_at(self, worker: WorkerHandle, watch: _Watch, now: float, stop_timeout: float) -> None:
        slot_file = worker.slot_file
        watch.next_look = now + slot_file.lanes_used * _LOOK_EVERY
        working = slot_file.working_lanes()
        worker.busy = int(slot_file.slot(0).state != State.IDLE) if worker.is_serial else len(working)
        if worker.busy:
            watch.slow_jobs.look(working, now)
            deadlines.enforce(worker, working, now)
        if slot_file.retiring and worker.has_lingered(now, stop_timeout):
            worker.kill(f"not stopped within start_timeout ({format_duration(stop_timeout)})")

    def _hear(self, pool: str, hear: Hear, message: Message) -> None:
        match message:
            case messages.RedisTrouble(worker, None):
                self._outage.clear(worker)
            case messages.RedisTrouble(worker, error):
                self._outage.report(worker, error)
            case messages.WakeLater(seconds):
                # Only the earliest counts, since the worker that it wakes will report the others again.
                if (due := time.monotonic() + seconds) < self._wake_at.get(pool, due + 1) - 0.001:
                    self._wake_at[pool] = due
                    self._loop.call_later(seconds, partial(self._wake, pool, due))
            case messages.Retiring(why):
                (log.debug if why == "max_jobs" else log.info)("worker.retiring", pool=pool, why=why)
            case messages.UnusableQueue(queue) if queue not in self._unusable:
                self._unusable.add(queue)
                why = "its key has another type than Resque's, so it is left alone"
                log.warning("queue.skipped", queue=queue, why=why)
            case _:
                hear(message)

    def _wake(self, pool: str, due: float) -> None:
        if self._wake_at.get(pool) == due:
            del self._wake_at[pool]
            self._links[pool].wake_pipe.wake()
            self._after_waking()

    def _bury(self, child: Child, ending: str, was_killed: bool) -> None:
        if child.pid and isinstance(child, WorkerHandle):
            offspring.kill(self._run.daemon, child.pid)
        child.end(ending)
        if not isinstance(child, WorkerHandle):
            self._others.remove(child)
            return
        child.busy = 0
        if not child.is_dismissed:
            self.restarts[child.pool] += 1
            child.wake_pipe.wake()  # In case the last wake-up was meant for it.
        if child.is_crashed and child.is_ready and not child.is_cut_short:
            log.warning("worker.died", pool=child.pool, pid=child.pid, how=child.last_words("it").message)
        by_stranger = was_killed and not child.is_cut_short and not child.kill_at
        recover = partial(self._recoverer.recover_worker, child, partial(self._release, child))
        self._loop.call_later(_KILL_SETTLES if by_stranger else 0, recover)

    def _release(self, worker: WorkerHandle) -> None:
        self._past_totals[worker.pool] = _add(self._past_totals[worker.pool], [worker])
        del self._watches[worker]
        worker.slot_file.remove()
        self._outage.clear(worker.id)


def _add(totals: list[float], workers: Sequence[WorkerHandle]) -> list[float]:
    return list(map(sum, zip(totals, *(worker.slot_file.totals() for worker in workers), strict=True)))
