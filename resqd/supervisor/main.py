"""Builds the daemon's parts, starts all of its threads, runs the supervisor, and tidies away."""

import gc
import os
import resource
import signal
import threading
import traceback
from collections.abc import Callable, Mapping
from functools import partial

from resqd import ipc
from resqd.config import Config
from resqd.errors import Error
from resqd.logs import log
from resqd.model import ids
from resqd.store import Server
from resqd.supervisor.alertness import Alertness
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.children.web_process import WebProcess
from resqd.supervisor.control_socket import ControlSocket
from resqd.supervisor.inbox import Inbox
from resqd.supervisor.loop import Loop
from resqd.supervisor.recovery.lease_check import LeaseCheck
from resqd.supervisor.recovery.recoverer import Recoverer
from resqd.supervisor.state_dir import StateDir
from resqd.supervisor.status import Reporter
from resqd.supervisor.supervisor import Supervisor
from resqd.supervisor.threads.background import Background
from resqd.supervisor.threads.executor import RedisExecutor
from resqd.supervisor.threads.heartbeat import Heartbeat
from resqd.supervisor.threads.housekeeper import Housekeeper
from resqd.supervisor.threads.log_writer import LogWriter
from resqd.supervisor.threads.outage import Outage
from resqd.supervisor.threads.scheduler import Scheduler
from resqd.supervisor.threads.wakeup import Wakeup
from resqd.system import offspring, processes
from resqd.version import VERSION

Threads = Mapping[str, Callable[[], None]]


def run(read_config: Callable[[], Config], variant: object = None) -> None:
    """Returns after a clean stop, and raises resqd.Error after any other."""
    config = read_config()
    state = StateDir(config, ids.daemon_id(), variant)
    _prepare_process(state.run.daemon)
    log_writer = LogWriter()
    log_writer.configure(config.log)
    _start({"log inlet": log_writer.collect, "log outlet": log_writer.write_out})
    is_settled = True
    try:
        supervisor, threads = _build(config, read_config, state, log_writer)
        _start(threads)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # The command line held them back until now.
        gc.freeze()
        is_settled = False
        is_settled = supervisor.run()
        if supervisor.failure:
            raise supervisor.failure
        log.info(
            "daemon.stopped", **({} if is_settled else {"unsettled": "the next start will tidy up in Redis"})
        )
    finally:
        for number in ipc.CONTROL_SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # A late one must not change the exit status.
        state.close(is_settled)
        log_writer.close()
        if os.getpid() != 1:  # Else the kernel does it, and in a container they need not all be ours.
            processes.kill_descendants(os.getpid())


def _prepare_process(daemon: str) -> None:
    processes.adopt_orphans()
    if os.getpid() != 1:  # The death of PID 1 is the death of all.
        offspring.kill_after_my_death(daemon)
    # Each worker takes four descriptors here, and thousands of jobs at once need their sockets.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**16)), hard))


def _build(
    config: Config, reread: Callable[[], Config], state: StateDir, log_writer: LogWriter
) -> tuple[Supervisor, Threads]:
    run, daemon = state.run, state.run.daemon
    loop, server, outage = Loop(), Server(config.redis), Outage()
    alertness = Alertness(loop)
    executor, recovery_executor = RedisExecutor(outage), RedisExecutor(outage)
    recoverer = Recoverer(server, recovery_executor, loop, state.earlier_runs())
    table = ProcessTable(run, loop, log_writer, server, executor, outage, recoverer, alertness.renew)
    check_leases = LeaseCheck(server, daemon, executor, loop, table, recoverer).request

    heartbeat = Heartbeat(server, daemon, outage, recoverer.recover_host, alertness.renew)
    scheduler = Scheduler(
        server, outage, ids.worker_id(os.getpid(), "scheduler", ["delayed"]), state.known_schedules
    )
    wakeup = Wakeup(server, outage, alertness.renew, check_leases)
    housekeeper = Housekeeper(server, check_leases, scheduler.locks)
    check_inbox = Inbox(server, daemon, executor, loop, table).check

    supervisor = Supervisor(
        config,
        reread=reread,
        run=run,
        loop=loop,
        alertness=alertness,
        table=table,
        web_process=WebProcess(table, state.socket),
        recoverer=recoverer,
        background=Background(
            server, daemon, heartbeat, scheduler, wakeup, housekeeper, executor, check_inbox
        ),
        reporter=Reporter(daemon, table, scheduler, outage, log_writer),
        outage=outage,
        log_writer=log_writer,
    )
    ControlSocket(loop, state.socket, supervisor.on_request)
    loop.on_signals([*ipc.CONTROL_SIGNALS, signal.SIGCHLD], supervisor.on_signal)
    threading.excepthook = partial(_on_bug, loop, supervisor)
    file = str(config.file) if config.is_from_file else None
    log.info("daemon.starting", version=VERSION, daemon=daemon, config=file, redis=server.name)
    return supervisor, {
        "heartbeat": heartbeat.run,
        "recovery": recovery_executor.run,
        "executor": executor.run,
        "scheduler": scheduler.run,
        "wake-up": wakeup.run,
        "housekeeper": housekeeper.run,
    }


def _start(threads: Threads) -> None:
    for name, target in threads.items():
        threading.Thread(target=target, name=name, daemon=True).start()


def _on_bug(loop: Loop, supervisor: Supervisor, thread: threading.ExceptHookArgs) -> None:
    log.critical("daemon.bug", backtrace="".join(traceback.format_exception(thread.exc_value)).splitlines())
    loop.call_soon(lambda: supervisor.stop("a bug", Error(f"internal error: {thread.exc_value!r}")))
