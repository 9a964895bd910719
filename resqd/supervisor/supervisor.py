"""The daemon's life: start, reload, pause and stop."""

import math
import signal
import time
from collections.abc import Callable

from resqd import ipc
from resqd.config import Config
from resqd.errors import ConfigError, Error
from resqd.ipc.slots import State
from resqd.logs import log
from resqd.store import Server
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.children.web_process import WebProcess
from resqd.supervisor.control_socket import ControlSocket
from resqd.supervisor.generation import Generation
from resqd.supervisor.loop import Loop
from resqd.supervisor.services import Services
from resqd.supervisor.state_dir import StateDir
from resqd.supervisor.status import Status
from resqd.supervisor.systemd import Systemd
from resqd.supervisor.threads.heartbeat import Heartbeat
from resqd.supervisor.threads.log_writer import LogWriter
from resqd.supervisor.threads.outage import Outage
from resqd.version import VERSION

_BUSY_TICK = 0.018  # With the 20 ms until a batch is stale, this keeps every wait under 50 ms.
_IDLE_TICK = 0.5
_ALERT_FOR = 0.25  # After a ring, a worker may be about to get busy.
_REDIS_PATIENCE = 2.0  # At a stop. What is not settled by then stays in the slots for the next start.


class Supervisor:
    def __init__(
        self,
        config: Config,
        reread: Callable[[], Config],
        daemon: str,
        state: StateDir,
        log_lines: LogWriter,
        loop: Loop,
    ) -> None:
        self._reread, self._log_lines, self._loop = reread, log_lines, loop
        server, self._outage = Server(config.redis), Outage()
        self._systemd = Systemd()
        self._crew = ProcessTable(loop, log_lines, server, self._outage, daemon, state.run)
        self._status = Status(self._crew)
        self._services = Services(server, self._outage, self._crew, self._stay_alert)
        self._dashboard = WebProcess(self._crew, state.socket)
        self.heartbeat = Heartbeat(server, daemon, self._outage, state.earlier_runs(), self._stay_alert)
        self._current = Generation(config, self._crew)
        self._next: Generation | None = None  # While a reload is loading.
        self._has_loaded = self._is_ready = self._is_paused = self._was_interrupted = False
        self._reload_clients: list[ipc.Channel] = []
        self._queued_reload: list[ipc.Channel] | None = None
        self._stop_clients: list[ipc.Channel] = []
        self._grace_ends: float | None = None  # Set once stopping.
        self._give_up_at = math.inf
        self._alert_until = self._report_at = 0.0
        self.failure: Error | None = None
        ControlSocket(loop, state.socket, self._on_request)
        loop.on_signals([*ipc.CONTROL_SIGNALS, signal.SIGCHLD], self._on_signal)
        log.info(
            "daemon.starting",
            version=VERSION,
            daemon=daemon,
            config=str(config.file) if config.file.exists() else None,
            redis=server.name,
        )

    def run(self) -> None:
        self.heartbeat.dead_after = self._current.config.daemon.dead_after
        self._report(time.monotonic())
        self.heartbeat.start()
        while (timeout := self.step(time.monotonic())) is not None:
            self._loop.run_once(timeout)
        self.heartbeat.sign_off(_REDIS_PATIENCE)
        for client in self._stop_clients:
            client.send("reply", error=None)

    def step(self, now: float) -> float | None:
        """Never blocks. Returns the seconds until the next step, or None when all is over."""
        self._crew.step(now, self._current.config.daemon.start_timeout)
        self._dashboard.step(now)
        if self._grace_ends is None:
            self._step_running(now)
        if self._grace_ends is not None and self._has_stopped(now, self._grace_ends):
            return None
        if now >= self._report_at:
            self._report(now)
        is_changing = self._state not in ("running", "paused")
        is_alert = is_changing or self._crew.busy or now < self._alert_until or not self._current.is_ready
        next_ring = self._crew.next_ring(now)
        if next_ring < _IDLE_TICK:
            self._alert_until = now + next_ring + _ALERT_FOR
        return min(
            _BUSY_TICK if is_alert else _IDLE_TICK, self._systemd.step(now, is_changing), max(next_ring, 0)
        )

    def stop(self, why: str, failure: Error | None = None) -> None:
        if self._grace_ends is not None:
            return
        grace = self._current.config.daemon.shutdown_grace
        self._grace_ends, self.failure = time.monotonic() + (math.inf if grace is None else grace), failure
        log.info("daemon.stopping", why=why, running=self._crew.busy.total())
        self._systemd.stopping()
        self._services.wind_down()
        self._dashboard.configure(None)
        for generation in filter(None, [self._current, self._next]):
            generation.dismiss()
        for client in self._reload_clients + (self._queued_reload or []):
            client.send("reply", error="the daemon is stopping")
        self._next, self._report_at = None, time.monotonic() + _BUSY_TICK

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
        if self._has_loaded and self.heartbeat.has_recovered:
            for pool in self._current.pools:
                self._crew.grant(
                    pool.name, pool.processes * pool.settings.threads, pool.workers, self._is_paused
                )

    def _step_start(self, now: float) -> None:
        if refusal := self.heartbeat.refusal:
            self.stop("Redis cannot be used", ConfigError(str(refusal)))
        elif not self._has_loaded:
            if failure := self._current.failure:
                self.stop("job code cannot be loaded", failure)
            elif self._current.is_ready:
                self._has_loaded = True
                self._adopt(self._current)
        elif self._outage.error or all(
            lane.slot.state != State.NEW for worker in self._crew.workers for lane in worker.lanes
        ):
            # An absent Redis must not hold up the boot: the workers can work as soon as it is there.
            self._is_ready = True
            self._announce_ready(now, "daemon.ready")

    def _begin_reload(self) -> None:
        self._reload_clients, self._queued_reload = self._queued_reload or [], None
        log.info("daemon.reloading")
        self._systemd.reloading()
        try:
            self._next = Generation(self._reread(), self._crew, self._current)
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
        self._status.record_reload(error)
        if error:
            log.error("daemon.reload_failed", error=error)
        self._announce_ready(time.monotonic(), None if error else "daemon.reloaded")
        for client in self._reload_clients:
            client.send("reply", error=error)
        self._reload_clients = []

    def _adopt(self, generation: Generation) -> None:
        self._log_lines.configure(generation.config.log)
        for warning in generation.review.warnings():
            log.warning("config.unused", warning=warning)
        self.heartbeat.dead_after = generation.config.daemon.dead_after
        self._services.serve(generation)
        self._dashboard.configure(generation.config)

    def _announce_ready(self, now: float, event: str | None) -> None:
        if event:
            pools = self._current.pools
            jobs = {job["origin"] for pool in pools for job in pool.code.jobs.values()}
            log.info(event, pools={pool.name: pool.settings.queues for pool in pools}, jobs=len(jobs))
        self._systemd.ready(self._status.line(now, self._build_report(now)))
        self.heartbeat.hurry()
        self._stay_alert()

    def _has_stopped(self, now: float, grace_ends: float) -> bool:
        if now >= grace_ends:
            self._crew.cut_short()
        if self._crew.has_processes:
            return False
        self._give_up_at = min(self._give_up_at, now + _REDIS_PATIENCE)
        return not self._crew.workers or now >= self._give_up_at

    def _report(self, now: float) -> None:
        self._systemd.show(self._status.line(now, self._build_report(now)))
        self._report_at = now + 1

    def _build_report(self, now: float) -> dict[str, object]:
        self.heartbeat.status = report = self._status.report(
            now,
            self._current,
            state=self._state,
            redis_error=self._outage.error,
            log_error=self._log_lines.trouble,
            schedules=self._services.schedules(),
        )
        return report

    def _stay_alert(self) -> None:
        """From any thread."""
        now = time.monotonic()
        was_resting, self._alert_until = now > self._alert_until - _BUSY_TICK, now + _ALERT_FOR
        if was_resting:
            self._loop.call_soon(lambda: None)

    def _on_signal(self, number: signal.Signals) -> None:
        if number == signal.SIGCHLD:
            self._crew.reap()
        elif number in ipc.STOP_SIGNALS:
            self.stop(number.name)
            if number == signal.SIGINT and self._was_interrupted:
                self._grace_ends = 0.0
            self._was_interrupted |= number == signal.SIGINT
        elif number == signal.SIGHUP:
            self._queued_reload = self._queued_reload or []
        elif number in (signal.SIGUSR2, signal.SIGCONT) and self._is_paused != (number == signal.SIGUSR2):
            self._is_paused = not self._is_paused
            self._crew.set_paused(self._is_paused)
            log.info("daemon.paused" if self._is_paused else "daemon.resumed")
            self._report_at, self._alert_until = 0.0, time.monotonic() + _ALERT_FOR

    def _on_request(self, request: ipc.Message, client: ipc.Channel) -> None:
        match request:
            case {"kind": "reload"} if self._grace_ends is not None:
                client.send("reply", error="the daemon is stopping")
            case {"kind": "reload"}:
                self._queued_reload = [*(self._queued_reload or []), client]
            case {"kind": "stop"}:
                self._stop_clients.append(client)
                self.stop("resqd stop")
            case {"kind": "status"}:
                client.send("reply", error=None, status=self._build_report(time.monotonic()))
            case {"kind": "queue_for", "job": str(job)} if self._has_loaded:
                client.send("reply", error=None, queue=self._current.review.queue_for(job))
            case _:
                client.send("reply", error="the daemon cannot answer that now")
