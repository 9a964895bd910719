"""Queues: their sizes, what holds them up, and the jobs in them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from resqd.admin.entries import Entry, base_name, digest, entry_fields, shown_job
from resqd.admin.filter import ALL, Filter
from resqd.admin.sweep import Change, Progress, Source, Sweep, find, scan
from resqd.admin.workers import Worker, Workers
from resqd.errors import Error
from resqd.model.outcome import REMOVED
from resqd.model.queue_names import QueueSelector, matching
from resqd.model.status import DaemonStatus
from resqd.model.units import format_duration
from resqd.store import Server, job_lists, pauses, plugin_locks, queues
from resqd.store.job_lists import JobList, Move
from resqd.store.pauses import Limit
from resqd.wire.payload import parse_leniently
from resqd.wire.plugin_locks import lock_names

NOBODY = "served by nobody"


@dataclass
class Queue:
    name: str
    size: int
    prioritized: int  # The part of `size` that has a priority.
    running: int
    is_paused: bool  # By its own name, and not only because all queues are.
    state: str  # ready, busy, limited, paused, unserved or unusable.
    why: str | None  # The state in words, unless it is ready.


class Queues:
    def __init__(self, server: Server, daemons: Callable[[], list[DaemonStatus]]) -> None:
        self._server, self._daemons = server, daemons

    def all(self) -> list[Queue]:
        """Every queue that Redis or a pool knows, by name."""
        server = self._server
        daemons = [daemon for daemon in self._daemons() if daemon.state != "silent"]
        workers = Workers(server).all()
        paused, are_all_paused = pauses.paused_queues(server), pauses.is_paused(server)
        named = (QueueSelector(pool.queues).named for daemon in daemons for pool in daemon.pools)
        stored = {*queues.names(server), *paused, *chain(*named)}
        names = sorted({base_name(name, server.suffix) for name in stored})

        staff = _staff(daemons, workers, stored, server.suffix)

        found, running = [], [worker.job.queue for worker in workers if worker.job]
        for name, (plain, ranked) in zip(names, job_lists.of_queues(server, names), strict=True):
            size = plain.size + ranked.size
            state, why = (
                _wrong_type(plain, ranked)
                or (name in paused and ("paused", "paused"))
                or (are_all_paused and ("paused", "all queues are paused"))
                or (size and self._limit(name, daemons))
                or _staffing_of_both(staff[name], plain.size, staff[name + server.suffix], ranked.size)
            )
            found.append(Queue(name, size, ranked.size, running.count(name), name in paused, state, why))
        return found

    def find(self, queue: str, where: Filter = ALL) -> Iterator[Entry]:
        """A queue's jobs in the order in which they will run, read as they are asked for."""
        plain, ranked = self._sources(queue)
        by_priority = scan(self._server, ranked.jobs)
        urgent = islice(by_priority, job_lists.count_urgent(self._server, ranked.jobs))
        for _, entry, job in find(plain, chain(urgent, scan(self._server, plain.jobs), by_priority), where):
            job.ref = digest(entry)
            yield job

    def remove(
        self, queue: str, where: Filter, dry_run: bool = False, progress: Progress | None = None
    ) -> Change:
        """Remove jobs and release their uniqueness locks. `Filter()` clears the queue."""
        return self._sweep(queue, where, lambda _: REMOVED, dry_run, progress)

    def replace(self, queue: str, where: Filter, move: Callable[[bytes], Move]) -> Change:
        """Send each job where `move` says, given its payload."""
        return self._sweep(queue, where, move, False, None)

    def exists(self, queue: str) -> bool:
        return self._name(queue) in [one.name for one in self.all()] or any(
            source.jobs.size for source in self._sources(queue)
        )

    def are_all_paused(self) -> bool:
        return pauses.is_paused(self._server)

    def pause(self, queue: str | None = None) -> bool:
        """Start no more jobs of one queue, or of any, on any host. Returns False if that was so already."""
        return pauses.pause(self._server, None if queue is None else self._name(queue))

    def resume(self, queue: str | None = None) -> bool:
        """Undo the `pause` with the same argument. Returns False if there was none."""
        return pauses.resume(self._server, None if queue is None else self._name(queue))

    def _sweep(
        self,
        queue: str,
        where: Filter,
        move: Callable[[bytes], Move],
        dry_run: bool,
        progress: Progress | None,
    ) -> Change:
        sources, name = self._sources(queue), self._name(queue)
        sweep = Sweep(self._server, where, dry_run, progress, sum(source.jobs.size for source in sources))
        sweep.after_step = lambda taken: plugin_locks.release(
            self._server,
            [lock for payload in taken for lock in lock_names(payload, name, self._server.suffix)],
        )
        for source in sources:
            # A ref comes from a listing, so its job is near the front.
            (sweep.backwards if where.ref is None else sweep.forwards)(source, move)
        return sweep.change

    def _name(self, queue: str) -> str:
        if not queue:
            raise Error("a queue's name cannot be empty")
        return base_name(queue, self._server.suffix)

    def _sources(self, queue: str) -> list[Source[Entry]]:
        name = self._name(queue)

        def read(entry: bytes) -> Entry:
            return Entry(**entry_fields(shown_job(parse_leniently(entry), entry, name)))

        return [Source(jobs, read) for jobs in job_lists.of_queues(self._server, [name])[0]]

    def _limit(self, queue: str, daemons: Sequence[DaemonStatus]) -> tuple[str, str] | None:
        for daemon in daemons:
            # Of the patterns that match, only the last one counts.
            for most in matching(daemon.max_running, queue)[-1:]:
                if not pauses.is_within(self._server, queue, Limit(most)):
                    return "limited", f"at its limit of {most} running"
            for rate in matching(daemon.rates, queue)[-1:]:
                if not pauses.is_within(self._server, queue, Limit(None, *rate)):
                    return "limited", f"at its limit of {rate.jobs} in {format_duration(rate.seconds)}"
        return None


def _wrong_type(plain: JobList, ranked: JobList) -> tuple[str, str] | None:
    for jobs, allowed in ((plain, ("none", "list")), (ranked, ("none", "list", "zset"))):
        if jobs.kind not in allowed:
            return "unusable", f"the key {jobs.key} holds a {jobs.kind}"
    return None


def _staff(
    daemons: Sequence[DaemonStatus], workers: Sequence[Worker], stored: set[str], suffix: str
) -> defaultdict[str, set[str]]:
    """What the workers of each stored queue are doing: "free", "busy", "starting" or a daemon's state."""
    staff = defaultdict[str, set[str]](set)
    for daemon in daemons:
        for pool in daemon.pools:
            doing = "busy" if pool.busy >= pool.capacity else "free" if pool.processes else "starting"
            for name in QueueSelector(pool.queues, suffix).select(stored):
                for served in (name, base_name(name, suffix) + suffix):
                    staff[served].add(daemon.state if daemon.state in ("paused", "stopping") else doing)
    # To other Resques, a priority queue is a separate queue that they must list or match.
    others = {(tuple(one.queues), bool(one.job)) for one in workers if not one.daemon and not one.is_silent}
    for patterns, is_busy in others:
        for name in QueueSelector(patterns).select(stored):
            staff[name].add("busy" if is_busy else "free")
    return staff


def _staffing_of_both(
    plain: set[str], plain_size: int, ranked: set[str], ranked_size: int
) -> tuple[str, str | None]:
    """Jobs with and without a priority may have different workers."""
    if not plain_size or not ranked_size:
        states = plain if plain_size else ranked if ranked_size else plain | ranked
        return _staffing(states, plain_size + ranked_size)
    if bool(plain) != bool(ranked):
        return "unserved", f"its jobs {'with' if plain else 'without'} a priority are {NOBODY}"
    return _staffing(plain | ranked, plain_size + ranked_size)


def _staffing(states: set[str], size: int) -> tuple[str, str | None]:
    if "free" in states or ("busy" in states and not size):
        return "ready", None
    if "busy" in states:
        return "busy", "all its workers are busy"
    if "paused" in states:
        return "paused", "its daemons are paused by USR2"
    return "unserved", f"its workers are {min(states)}" if states else NOBODY
