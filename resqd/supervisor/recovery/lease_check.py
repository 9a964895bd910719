"""Mends this daemon's leases after Redis has gone back to an older state, or come back empty."""

from functools import partial

from resqd.store import Server, daemons
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.loop import Loop
from resqd.supervisor.recovery.recoverer import Recoverer
from resqd.supervisor.threads.executor import RedisExecutor


class LeaseCheck:
    def __init__(
        self,
        server: Server,
        daemon: str,
        executor: RedisExecutor,
        loop: Loop,
        table: ProcessTable,
        recoverer: Recoverer,
    ) -> None:
        self._server, self._daemon, self._executor = server, daemon, executor
        self._loop, self._table, self._recoverer = loop, table, recoverer

    def request(self) -> None:
        """From any thread."""
        self._executor.submit(self._read)

    def _read(self) -> None:
        # Redis is read before the workers are listed, so one that has just started is never unknown.
        self._loop.call_soon(partial(self._compare, daemons.workers_of(self._server, self._daemon)))

    def _compare(self, stored: list[str]) -> None:
        self._table.have_workers_check_in()  # Each mends its own.
        for worker in set(stored) - {worker.id for worker in self._table.workers}:
            self._recoverer.recover_unknown(worker)
