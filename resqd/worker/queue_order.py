"""The queues that a process claims from, in the order for its next claim."""

from time import monotonic

from resqd.config import Config
from resqd.model.queue_names import QueueSelector, base_name
from resqd.store import Server, leases, queues


class QueueOrder:
    def __init__(self, config: Config, pool: str, server: Server) -> None:
        self._server = server
        self._selector = QueueSelector(config.pool[pool].queues, server.suffix)
        self._weights = config.pool[pool].weights
        self._config = config
        self._lifetime = config.daemon.poll_interval
        self._names = self._selector.select([])
        self._limits = self._find_limits()
        self._known: int | None = None
        self._sources = leases.Sources.of(self._names, self._limits)
        self._expires = 0.0
        self._lead: dict[str, float] = {}  # How far each queue is ahead of its share.

    def sources(self) -> leases.Sources:
        # A claim notices when the number of queues changes; this catches one added and one removed.
        if self._selector.has_globs and monotonic() > self._expires:
            existing = queues.names(self._server)
            self._names, self._known = self._selector.select(existing), len(existing)
            self._limits = self._find_limits()
            self._sources = leases.Sources.of(self._names, self._limits, self._known)
            self._expires = monotonic() + self._lifetime
        if self._weights:
            order = sorted(self._names, key=lambda name: self._lead.get(name, 0.0))
            return leases.Sources.of(order, self._limits, self._known)
        return self._sources

    def expire(self) -> None:
        self._expires = 0.0

    def charge(self, queue: str, jobs: int) -> None:
        """Queues that came before this one were empty, so they catch up with it and bank no credit."""
        if self._weights:
            name = queue if queue in self._names else queue + self._server.suffix
            passed = self._lead.get(name, 0.0)
            self._lead = {other: lead - passed for other, lead in self._lead.items() if lead > passed}
            self._lead[name] = jobs / self._weights.get(name, 1)

    def _find_limits(self) -> dict[str, object]:
        names = [base_name(name, self._server.suffix) for name in self._names] if self._config.queue else []
        return {name: limit for name in names if (limit := leases.limit_of(self._config.queue_section(name)))}
