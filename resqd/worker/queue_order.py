"""The queues that a worker claims from, in the order for its next claim."""

from functools import lru_cache
from time import monotonic

from resqd import ipc
from resqd.config import Config, settings
from resqd.ipc.active_queues import MANY_QUEUES, ActiveQueues
from resqd.model.queue_names import QueueSelector, base_name
from resqd.store import Server, queues
from resqd.store.leases import Sources
from resqd.store.pauses import Limit

_WINDOW = 32  # Of very many queues, one claim looks at this many.


class QueueOrder:
    def __init__(self, config: Config, pool: settings.Pool, server: Server) -> None:
        self._config, self._server, self._weights = config, server, pool.weights
        self._selector = QueueSelector(pool.queues, server.suffix)
        self._names = self._selector.select([])
        may_be_many = self._selector.has_globs or len(self._names) > MANY_QUEUES
        self._active = ActiveQueues(ipc.ACTIVE_QUEUES_FD, pool.queues) if may_be_many else None
        self._limit = lru_cache(2**14)(self._find_limit)
        self._known: int | None = None
        self._sources: Sources | None = None
        self._expires = 0.0
        self._unseen: list[str] = []  # Of very many queues, those after the last claim's window.
        self._goes_on = False
        self._lead: dict[str, float] = {}  # How far each queue is ahead of its share.

    def sources(self) -> Sources:
        active = self._active.read() if self._active else None
        if active is not None:
            names = self._unseen if self._goes_on else self._by_share(active)
            self._unseen, self._goes_on = names[_WINDOW:], False
            return self._pack(names[:_WINDOW], None)
        self._unseen = []
        # A claim notices when the number of queues changes; this catches one added and one removed.
        if self._selector.has_globs and monotonic() > self._expires:
            existing = queues.names(self._server)
            self._names, self._known, self._sources = self._selector.select(existing), len(existing), None
            self._expires = monotonic() + self._config.daemon.poll_interval
        if self._sources is None or self._weights:
            self._sources = self._pack(self._by_share(self._names), self._known)
        return self._sources

    def look_further(self) -> bool:
        """After a claim that left lanes free. Returns whether the next one has other queues to look at."""
        self._goes_on = bool(self._unseen)
        return self._goes_on

    def expire(self) -> None:
        self._expires = 0.0

    def charge(self, queue: str, jobs: int) -> None:
        """Queues that came before this one were empty, so they catch up with it and bank no credit."""
        if self._weights:
            stored = queue + self._server.suffix
            name = stored if stored in self._selector.named else queue
            passed = self._lead.get(name, 0.0)
            self._lead = {other: lead - passed for other, lead in self._lead.items() if lead > passed}
            self._lead[name] = jobs / self._weights.get(name, 1)

    def _by_share(self, names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: self._lead.get(name, 0.0)) if self._weights else names

    def _pack(self, names: list[str], known: int | None) -> Sources:
        bases = [base_name(name, self._server.suffix) for name in names] if self._config.queue else []
        return Sources.of(names, {name: limit for name in bases if (limit := self._limit(name))}, known)

    def _find_limit(self, queue: str) -> Limit | None:
        section = self._config.queue_section(queue)
        return Limit.of(section.max_running, section.rate)
