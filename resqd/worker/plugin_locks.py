"""Releases the locks of other Resques' uniqueness plugins, at next to no cost where nobody uses one.

A payload does not show whether it is locked. Once a lock has been seen in this Redis, every job's is
released before its batch starts. Until then, one job of each kind in a batch is checked with the next
claim, and the supervisor scans for the rest.
"""

from collections.abc import Iterable
from contextlib import suppress

from resqd.errors import StoreError
from resqd.store import Server, plugin_locks
from resqd.wire.payload import LARGE
from resqd.wire.plugin_locks import lock_names


class PluginLocks:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._are_in_use = False
        self._last_jobs: list[tuple[str, list[bytes]]] = []
        self.owed: list[bytes] = []  # What the next claim should release.

    def after_claim(self, jobs: list[tuple[str, list[bytes]]], are_in_use: bool) -> None:
        unreleased = [*jobs, *([] if self._are_in_use else self._last_jobs)] if are_in_use else []
        self._are_in_use, self._last_jobs = are_in_use, jobs
        self.owed = [name for queue, payloads in unreleased for name in self._names(queue, payloads)]
        if self.owed:
            with suppress(StoreError):
                plugin_locks.release(self._server, self.owed)
                self.owed = []

    def check(self, queue: str, samples: Iterable[bytes]) -> None:
        """`samples` has a payload of each kind of job in a batch."""
        if not self._are_in_use:
            self.owed += self._names(queue, [payload for payload in samples if len(payload) < LARGE])

    def _names(self, queue: str, payloads: list[bytes]) -> list[bytes]:
        return [name for payload in payloads for name in lock_names(payload, queue, self._server.suffix)]
