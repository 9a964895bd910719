"""Queues: their sizes, what holds them up, and the jobs in them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from resqd.admin.daemons import Daemon
from resqd.admin.entries import Entry, base_name, digest, identify, parse
from resqd.admin.filter import ALL, Filter
from resqd.admin.sweep import Change, Progress, Source, Sweep, find, scan
from resqd.admin.workers import Workers
from resqd.errors import Error
from resqd.queues import QueueSelector, matching
from resqd.store import Server, pauses, plugin_locks, queues, shelves
from resqd.store.shelves import Fate, Shelf
from resqd.units import format_duration
from resqd.wire.plugin_locks import lock_names


@dataclass
class Queue:
    name: str
    size: int
    prioritized: int  # The part of `size` that has a priority.
    running: int
    is_paused: bool  # By name.
    state: str  # ready, busy, limited, paused, unserved or unusable.
    why: str | None  # For any state but ready.


class Queues:
    def __init__(self, server: Server, daemons: Callable[[], list[Daemon]]) -> None:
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

        # For each list of patterns, what its workers are doing: "free", "busy" or a daemon's state.
        crews: dict[tuple[str, ...], set[str]] = {}
        for daemon in daemons:
            for pool in daemon.pools:
                doing = "busy" if pool.busy >= pool.capacity else "free" if pool.processes else "starting"
                is_halted = daemon.state in ("paused", "stopping")
                crews.setdefault(tuple(pool.queues), set()).add(daemon.state if is_halted else doing)
        for worker in workers:
            if not worker.daemon and not worker.is_silent:
                crews.setdefault(tuple(worker.queues), set()).add("busy" if worker.job else "free")
        served: dict[str, set[str]] = {name: set() for name in names}
        for patterns, states in crews.items():
            for name in QueueSelector(patterns, server.suffix).select(stored):
                served.get(base_name(name, server.suffix), set()).update(states)

        found, running = [], [worker.job.queue for worker in workers if worker.job]
        for name, (plain, ranked) in zip(names, shelves.of_queues(server, names), strict=True):
            size = plain.size + ranked.size
            state, why = (
                _wrong_type(plain, ranked)
                or (name in paused and ("paused", "paused"))
                or (are_all_paused and ("paused", "all queues are paused"))
                or (size and self._limit(name, daemons))
                or _staffing(served[name], size)
            )
            found.append(Queue(name, size, ranked.size, running.count(name), name in paused, state, why))
        return found

    def find(self, queue: str, where: Filter = ALL) -> Iterator[Entry]:
        """A queue's jobs in the order in which they will run, read as they are asked for."""
        plain, ranked = self._sources(queue)
        by_priority = scan(self._server, ranked.shelf)
        urgent = islice(by_priority, shelves.count_urgent(self._server, ranked.shelf))
        for _, entry, job in find(plain, chain(urgent, scan(self._server, plain.shelf), by_priority), where):
            job.ref = digest(entry)
            yield job

    def remove(
        self, queue: str, where: Filter, dry_run: bool = False, progress: Progress | None = None
    ) -> Change:
        """Remove jobs and release their uniqueness locks. `Filter()` clears the queue."""
        return self._sweep(queue, where, lambda _: shelves.DROP, dry_run, progress)

    def replace(self, queue: str, where: Filter, fate: Callable[[bytes], Fate]) -> Change:
        """Send each job where `fate` says, given its payload."""
        return self._sweep(queue, where, fate, False, None)

    def exists(self, queue: str) -> bool:
        return self._name(queue) in [one.name for one in self.all()] or any(
            source.shelf.size for source in self._sources(queue)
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
        fate: Callable[[bytes], Fate],
        dry_run: bool,
        progress: Progress | None,
    ) -> Change:
        sources, name = self._sources(queue), self._name(queue)
        sweep = Sweep(self._server, where, dry_run, progress, sum(source.shelf.size for source in sources))
        sweep.after_step = lambda taken: plugin_locks.release(
            self._server, [lock for payload in taken for lock in lock_names(payload, name)]
        )
        for source in sources:
            # A ref comes from a listing, so its job is near the front.
            (sweep.backwards if where.ref is None else sweep.forwards)(source, fate)
        return sweep.change

    def _name(self, queue: str) -> str:
        if not queue:
            raise Error("a queue's name cannot be empty")
        return base_name(queue, self._server.suffix)

    def _sources(self, queue: str) -> list[Source[Entry]]:
        name = self._name(queue)

        def read(entry: bytes) -> Entry:
            return Entry(*identify(parse(entry), entry), name, "")

        return [Source(shelf, read) for shelf in shelves.of_queues(self._server, [name])[0]]

    def _limit(self, queue: str, daemons: Sequence[Daemon]) -> tuple[str, str] | None:
        for daemon in daemons:
            # Of the patterns that match, only the last one counts.
            for most in matching(daemon.max_running, queue)[-1:]:
                if pauses.places_taken(self._server, queue) >= most:
                    return "limited", f"at its limit of {most} running"
            for rate in matching(daemon.rates, queue)[-1:]:
                if pauses.is_at_rate(self._server, queue, rate):
                    return "limited", f"at its limit of {rate.jobs} in {format_duration(rate.seconds)}"
        return None


def _wrong_type(plain: Shelf, ranked: Shelf) -> tuple[str, str] | None:
    for shelf, allowed in ((plain, ("none", "list")), (ranked, ("none", "list", "zset"))):
        if shelf.kind not in allowed:
            return "unusable", f"the key {shelf.key} holds a {shelf.kind}"
    return None


def _staffing(states: set[str], size: int) -> tuple[str, str | None]:
    if "free" in states or ("busy" in states and not size):
        return "ready", None
    if "busy" in states:
        return "busy", "all its workers are busy"
    if "paused" in states:
        return "paused", "its daemons are paused by USR2"
    return "unserved", f"its workers are {min(states)}" if states else "served by nobody"
