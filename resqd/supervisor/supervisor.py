"""The daemon's life: start, reload, pause and stop."""

import math
import signal
import time
from collections.abc import Callable

from resqd import ipc
from resqd.config import Config
from resqd.errors import ConfigError, Error
from resqd.ipc import messages
from resqd.ipc.channel import Channel
from resqd.ipc.messages import Message, Reply
from resqd.ipc.slots import Phase
from resqd.logs import log
from resqd.model.status import DaemonStatus
from resqd.supervisor.alertness import BUSY_TICK, IDLE_TICK, Alertness
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.children.web_process import WebProcess
from resqd.supervisor.generation import Generation
from resqd.supervisor.loop import Loop
from resqd.supervisor.recovery.recoverer import Recoverer
from resqd.supervisor.state_dir import Run
from resqd.supervisor.status import Reporter
from resqd.supervisor.systemd import Systemd
from resqd.supervisor.threads.background import Background
from resqd.supervisor.threads.log_writer import LogWriter
from resqd.supervisor.threads.outage import Outage

_REDIS_PATIENCE = 2.0  # At a stop. What is not settled by then stays in the slots for the next start.


class Supervisor:
    def __init__(
        self,
        config: Config,
        *,
        reread: Callable[[], Config],
        run: Run,
        loop: Loop,
        alertness: Alertness,
        table: ProcessTable,
        web_process: WebProcess,
        recoverer: Recoverer,
        background: Background,
        reporter: Reporter,
        outage: Outage,
        log_writer: LogWriter,
    ) -> None:
        self._reread, self._run, self._loop, self._alertness = reread, run, loop, alertness
        self._table, self._web_process, self._recoverer = table, web_process, recoverer
        self._background, self._heartbeat = background, background.heartbeat
        self._reporter, self._outage, self._log_writer = reporter, outage, log_writer
        self._systemd = Systemd()
        self._current = Generation(config, run, table)
        self._next: Generation | None = None  # While a reload is loading.
        self._has_loaded = self._is_ready = self._is_paused = self._was_interrupted = False
        self._reload_clients: list[Channel] = []
        self._queued_reload: list[Channel] | None = None
        self._stop_clients: list[Channel] = []
        self._grace_ends: float | None = None  # Set once stopping.
        self._give_up_at = math.inf
        self._report_at = 0.0
        self.failure: Error | None = None

    def run(self) -> bool:
        """Returns whether Redis has nothing left of this daemon."""
        self._heartbeat.dead_after = self._current.config.daemon.dead_after
        self._report(time.monotonic())
        self._heartbeat.hurry()
        while (timeout := self.step(time.monotonic())) is not None:
            self._loop.run_once(timeout)
        self._heartbeat.sign_off(_REDIS_PATIENCE)
        for client in self._stop_clients:
            client.send(Reply())
        return self._heartbeat.has_signed_off

    def step(self, now: float) -> float | None:
        """Returns the seconds until the next step, or None when all is over."""
        self._table.step(now, self._current.config.daemon.start_timeout)
        self._web_process.step(now)
        if self._grace_ends is None:
            self._step_running(now)
        if self._grace_ends is not None and self._has_stopped(now, self._grace_ends):
            return None
        if now >= self._report_at:
            self._report(now)
        is_changing = self._state not in ("running", "paused")
        is_alert = (
            is_changing or self._table.busy() or self._alertness.is_alert(now) or not self._current.is_ready
        )
        return min(BUSY_TICK if is_alert else IDLE_TICK, self._systemd.step(now, is_changing))

    def stop(self, why: str, failure: Error | None = None) -> None:
        if self._grace_ends is not None:
            return
        grace = self._current.config.daemon.shutdown_grace
        self._grace_ends, self.failure = time.monotonic() + (math.inf if grace is None else grace), failure
        log.info("daemon.stopping", why=why, running=self._table.busy())
        self._systemd.stopping()
        self._background.wind_down()
        self._web_process.configure(None)
        for generation in filter(None, [self._current, self._next]):
            generation.dismiss()
        for client in self._reload_clients + (self._queued_reload or []):
            client.send(Reply("the daemon is stopping"))
        self._next, self._report_at = None, time.monotonic() + BUSY_TICK

    @property
    def _state(self) -> str:
        if self._grace_ends is not None:
            return "stopping"
        if not self._is_ready:
            return "starting"
        return "reloading" if self._next else "paused" if self._is_paused else "running"

    def _step_running(self, now: float) -> None:
        self._current.step(now)
        if not self._is_ready:
            self._step_start(now)
        elif self._next:
            self._step_reload(now, self._next)
        elif self._queued_reload is not None:
            self._begin_reload()
        if self._has_loaded and self._heartbeat.has_beaten and self._recoverer.has_recovered:
            for pool in self._current.pools:
                self._table.grant(
                    pool.name, pool.processes * pool.settings.threads, pool.workers, self._is_paused
                )

    def _step_start(self, now: float) -> None:
        if refusal := self._heartbeat.refusal:
            self.stop("Redis cannot be used", ConfigError(str(refusal)))
        elif not self._has_loaded:
            if failure := self._current.failure:
                self.stop("job code cannot be loaded", failure)
            elif self._current.is_ready:
                self._has_loaded = True
                self._adopt(self._current)
        elif self._outage.error or all(one.slot_file.phase != Phase.STARTING for one in self._table.workers):
            # An absent Redis must not hold up the boot: the workers can work as soon as it is there.
            self._is_ready = True
            self._announce_ready(now, "daemon.ready")

    def _begin_reload(self) -> None:
        self._reload_clients, self._queued_reload = self._queued_reload or [], None
        log.info("daemon.reloading")
        self._systemd.reloading()
        try:
            self._next = Generation(self._reread(), self._run, self._table, self._current)
            self._next.step(time.monotonic())
        except Exception as error:  # Whatever is wrong with the new, the old must go on.
            self._end_reload(str(error) if isinstance(error, ConfigError) else repr(error))

    def _step_reload(self, now: float, candidate: Generation) -> None:
        candidate.step(now)
        if failure := candidate.failure or (not self._outage.error and candidate.redis_failure):
            candidate.dismiss()
            self._end_reload(str(failure))
        elif candidate.is_ready:
            self._current.dismiss()
            self._current = candidate
            self._adopt(candidate)
            self._end_reload(None)

    def _end_reload(self, error: str | None) -> None:
        self._next = None
        self._reporter.record_reload(error)
        if error:
            log.error("daemon.reload_failed", error=error)
        self._announce_ready(time.monotonic(), None if error else "daemon.reloaded")
        for client in self._reload_clients:
            client.send(Reply(error))
        self._reload_clients = []

    def _adopt(self, generation: Generation) -> None:
        self._log_writer.configure(generation.config.log)
        for warning in generation.review.warnings():
            log.warning("config.unused", warning=warning)
        self._background.serve(generation)
        self._web_process.configure(generation.config)

    def _announce_ready(self, now: float, event: str | None) -> None:
        if event:
            pools = self._current.pools
            jobs = {job.origin for pool in pools for job in pool.code.jobs.values()}
            log.info(event, pools={pool.name: pool.settings.queues for pool in pools}, jobs=len(jobs))
        self._systemd.ready(self._reporter.line(now, self._status(now)))
        self._heartbeat.hurry()
        self._alertness.renew()

    def _has_stopped(self, now: float, grace_ends: float) -> bool:
        if now >= grace_ends:
            self._table.cut_short()
        if self._table.has_processes:
            return False
        self._give_up_at = min(self._give_up_at, now + _REDIS_PATIENCE)
        return not self._table.workers or now >= self._give_up_at

    def _report(self, now: float) -> None:
        self._systemd.show(self._reporter.line(now, self._status(now)))
        self._report_at = now + 1

    def _status(self, now: float) -> DaemonStatus:
        self._heartbeat.status = status = self._reporter.status(now, self._current, self._state)
        return status

    def on_signal(self, number: signal.Signals) -> None:
        if number == signal.SIGCHLD:
            self._table.reap()
        elif number in ipc.STOP_SIGNALS:
            self.stop(number.name)
            if number == signal.SIGINT and self._was_interrupted:
                self._grace_ends = 0.0
            self._was_interrupted |= number == signal.SIGINT
        elif number == signal.SIGHUP:
            self._queued_reload = self._queued_reload or []
        elif number in (signal.SIGUSR2, signal.SIGCONT) and self._is_paused != (number == signal.SIGUSR2):
            self._is_paused = not self._is_paused
            self._table.set_paused(self._is_paused)
            log.info("daemon.paused" if self._is_paused else "daemon.resumed")
            self._report_at = 0.0
            self._alertness.renew()

    def on_request(self, request: Message, client: Channel) -> None:
        match request:
            case messages.Reload() if self._grace_ends is not None:
                client.send(Reply("the daemon is stopping"))
            case messages.Reload():
                self._queued_reload = [*(self._queued_reload or []), client]
            case messages.Stop():
                self._stop_clients.append(client)
                self.stop("resqd stop")
            case messages.Status():
                client.send(Reply(status=self._status(time.monotonic())))
            case messages.Describe(str(job)) if self._has_loaded:
                client.send(Reply(job=self._current.review.describe(job)))
            case _:
                client.send(Reply("the daemon cannot answer that now"))
