"""The thread that looks for what has got stuck in Redis, in short steps and with pauses between them."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress

from resqd.errors import StoreError
from resqd.store import Server, delayed, locks, plugin_locks
from resqd.supervisor.recovery import stale_locks

_ROUND = 2.0
_LEASES_EVERY = 30.0
_REST_FACTOR = 9  # It rests this many times as long as it has worked.


class Housekeeper:
    """The heartbeat reports trouble with Redis, so here a task that fails just starts again next round."""

    def __init__(
        self, server: Server, check_leases: Callable[[], None], schedule_locks: Callable[[], set[str]]
    ) -> None:
        self._server, self._check_leases, self._schedule_locks = server, check_leases, schedule_locks
        self._tasks: dict[Hashable, Iterator[None]] = {}
        self._cursor = plugin_locks.START
        self._leases_at = time.monotonic() + _LEASES_EVERY
        self._stopped = threading.Event()

    def stop(self) -> None:
        self._stopped.set()

    def run(self) -> None:
        while not self._stopped.is_set():
            round_ends = time.monotonic() + _ROUND
            for look in (self._watch_waits, self._audit_locks, self._scan_keys, self._watch_leases):
                with suppress(StoreError):
                    look()
            while self._tasks and time.monotonic() < round_ends and not self._stopped.is_set():
                self._take_turn()
            self._stopped.wait(round_ends - time.monotonic())

    def _take_turn(self) -> None:
        """One step of the task that has waited longest, so that a long one holds up no other."""
        name, began = next(iter(self._tasks)), time.monotonic()
        task = self._tasks.pop(name)
        with suppress(StopIteration, StoreError):
            next(task)
            self._tasks[name] = task
        time.sleep(min(_REST_FACTOR * (time.monotonic() - began), 0.02))

    def _watch_waits(self) -> None:
        self._tasks.setdefault(delayed.shorten_waits, delayed.shorten_waits(self._server))

    def _audit_locks(self) -> None:
        schedule_locks = self._schedule_locks()
        for queue in locks.locked_queues(self._server):
            self._tasks.setdefault(queue, stale_locks.audit(self._server, queue, schedule_locks))

    def _scan_keys(self) -> None:
        self._cursor, found = plugin_locks.scan(self._server, self._cursor)
        if found:
            plugin_locks.note_in_use(self._server)

    def _watch_leases(self) -> None:
        if time.monotonic() >= self._leases_at:
            self._leases_at = time.monotonic() + _LEASES_EVERY
            self._check_leases()
