"""Keeps the web process running. Whatever happens to it, jobs go on."""

import os
from pathlib import Path

from resqd.config import Config
from resqd.logs import log
from resqd.supervisor.children import launch
from resqd.supervisor.children.backoff import Backoff
from resqd.supervisor.children.child import Child
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.threads import log_writer


class WebProcess:
    def __init__(self, table: ProcessTable, control_socket: Path) -> None:
        self._table, self._control_socket = table, control_socket
        self._config: Config | None = None
        self._child: Child | None = None
        self._expects_exit = False
        self._backoff = Backoff()

    def configure(self, config: Config | None) -> None:
        """Restart it on this config, or stop it."""
        self._config, self._backoff = config if config and config.web else None, Backoff()
        if self._child:
            self._child.kill()
            self._expects_exit = True

    def step(self, now: float) -> None:
        if self._child and self._child.ending:
            if not self._expects_exit:
                error = self._child.last_words("the web process").message
                log.error("web.failed", error=error, retry_in=self._backoff.fail(now))
            self._child = None
        if self._config and not self._child and self._backoff.allows(now):
            try:
                self._start(self._config)
            except OSError as error:
                log.error("web.failed", error=str(error), retry_in=self._backoff.fail(now))

    def _start(self, config: Config) -> None:
        spec = {
            "table": config.table,
            "file": str(config.file),
            "supervisor": os.getpid(),
            "control_socket": str(self._control_socket),
            "log_style": log_writer.style(config.log),
        }
        argv = launch.own_module("resqd.web.server")
        self._child = self._table.spawn(argv, launch.child_environment(), spec, {}, lambda _: None)
        self._expects_exit = False
