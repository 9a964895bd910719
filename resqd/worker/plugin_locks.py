"""Releases the locks of other Resques' uniqueness plugins, at no cost for jobs that have none.

A payload does not show whether it is locked, but locking goes by kind of job. So the first of each kind
is checked before it runs, as are all of a kind that was locked. Of the other kinds, one job in each
batch is checked along with the next claim.
"""

from resqd.errors import StoreError
from resqd.store import Server, leases
from resqd.wire.payload import Job
from resqd.wire.plugin_locks import lock_names
from resqd.worker.plans import Plan

_LARGEST_SAMPLE = 2**14  # Hashing a larger one would slow its queue down.


class PluginLocks:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.samples: dict[Plan, bytes] = {}
        self._suspects: dict[bytes, Plan] = {}
        self._owed: list[bytes] = []
        self._batch: tuple[str, list[bytes]] = "", []

    def release(self, job: Job, plan: Plan, payload: bytes) -> None:
        if job.stamp.id:  # It has been here before, so a lock now would be its twin's.
            return
        names = lock_names(payload, job.queue)
        try:
            found = leases.release_plugin_locks(self._server, names)
            plan.holds_plugin_locks = bool(found or plan.holds_plugin_locks)
        except StoreError:
            self._owed += names

    def end_batch(self, queue: str, started: list[bytes]) -> None:
        self._batch = queue, started
        for plan, payload in self.samples.items():
            if len(payload) <= _LARGEST_SAMPLE:
                self._suspects |= dict.fromkeys(lock_names(payload, queue), plan)
        self.samples.clear()

    def names(self) -> list[bytes]:
        """What the next claim should release."""
        return [*self._owed, *self._suspects]

    def learn(self, released: list[str]) -> None:
        """Take in which of `names` existed."""
        plans = [self._suspects.get(name.encode(errors="surrogateescape")) for name in released]
        self._owed, self._suspects = [], {}
        for plan in filter(None, plans):
            plan.holds_plugin_locks = True
        if any(plans):
            queue, started = self._batch
            self._owed = [name for payload in started for name in lock_names(payload, queue)]

    @property
    def is_behind(self) -> bool:
        return bool(self._owed)
