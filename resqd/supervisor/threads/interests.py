"""Who wants to hear of writes to which keys."""

import math
from collections.abc import Callable, Collection, Sequence

from resqd.config import Config
from resqd.ipc.active_queues import MANY_QUEUES
from resqd.model.queue_names import QueueSelector
from resqd.store import Server, tracking
from resqd.supervisor.children.pool_link import PoolLink

# Arming again at once would find the job that is just being claimed, and wake a second worker for it.
REARM_AFTER = 0.001


class Interest:
    has_globs = False

    def __init__(
        self, wake: Callable[[], object], work: Sequence[str] = (), hints: Sequence[str] = ()
    ) -> None:
        """`work` is keys that hold work whenever they exist, and `hints` those whose change may free some."""
        self.wake, self.work, self.hints = wake, work, hints
        self.keys = frozenset([*work, *hints])
        self.disarmed: set[str] = set()
        self.rearm_at, self.rearm_after = math.inf, REARM_AFTER

    def is_busy(self) -> bool:
        return False

    def can_wait(self) -> bool:
        """Whether it does no harm to hear nothing while it is busy."""
        return True

    def on_queue_names(self, existing: Sequence[str]) -> None:
        pass

    def on_written(self, keys: Collection[str]) -> None:
        pass

    def on_armed(self, keys: Collection[str], does_any_exist: bool) -> None:
        pass


class PoolInterest(Interest):
    """The queues of a pool. If they are very many, it also keeps the pool's list of those that have jobs."""

    def __init__(self, server: Server, config: Config, pool: str, link: PoolLink) -> None:
        super().__init__(link.wake_pipe.wake)
        patterns = config.pool[pool].queues
        self._server, self._config, self._pipe = server, config, link.wake_pipe
        self._selector, self._list = QueueSelector(patterns, server.suffix), link.active_queues(patterns)
        self.has_globs = self._selector.has_globs
        self._served: list[str] = []
        self._positions: dict[str, int] = {}  # Of each key's queue, if there are very many.
        self._active: set[str] = set()
        self._is_listed = False

    def is_busy(self) -> bool:
        return self._pipe.is_unanswered()  # The first worker to come free will look for itself.

    def can_wait(self) -> bool:
        return not self._positions  # Else busy workers too depend on what is heard.

    def on_queue_names(self, existing: Sequence[str]) -> None:
        self._served = served = self._selector.select(existing)
        keys = [tracking.queue_keys(self._server, queue) for queue in served]
        limited = [
            queue for queue in served if self._config.queue and self._config.queue_section(queue).max_running
        ]
        self.work = [key for own in keys for key in own]
        self.hints = [*tracking.control_keys(self._server), *tracking.place_keys(self._server, limited)]
        self.keys = frozenset([*self.work, *self.hints])
        is_many = len(served) > MANY_QUEUES
        self._positions = {key: at for at, own in enumerate(keys) for key in own} if is_many else {}
        self._active &= self._positions.keys()
        self._is_listed = False
        if not is_many:
            self._list.write(None)

    def on_written(self, keys: Collection[str]) -> None:
        if self._positions and self._is_listed:
            self._publish(self._active | (self._positions.keys() & keys))

    def on_armed(self, keys: Collection[str], does_any_exist: bool) -> None:
        if self._positions:
            own = [key for key in keys if key in self._positions]
            existing = tracking.existing(self._server, own) if does_any_exist else set()
            self._publish(self._active.difference(own) | existing)

    def _publish(self, active: set[str]) -> None:
        if active != self._active or not self._is_listed:
            self._active, self._is_listed = active, True
            self._list.write([self._served[at] for at in sorted({self._positions[key] for key in active})])
