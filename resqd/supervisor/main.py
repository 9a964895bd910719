"""Sets the daemon's process up, runs the supervisor, and tidies away."""

import gc
import os
import signal
import threading
import traceback
from collections.abc import Callable

from resqd import ipc
from resqd.config import Config
from resqd.errors import Error
from resqd.logs import log
from resqd.model import ids
from resqd.supervisor.loop import Loop
from resqd.supervisor.state_dir import StateDir
from resqd.supervisor.supervisor import Supervisor
from resqd.supervisor.threads.log_writer import LogWriter
from resqd.system import offspring, processes


def run(read_config: Callable[[], Config], variant: object = None) -> None:
    """Returns after a clean stop, and raises resqd.Error after any other."""
    config = read_config()
    daemon = ids.daemon_id()
    state = StateDir(config, daemon, variant)
    processes.adopt_orphans()
    if os.getpid() != 1:  # The death of PID 1 is the death of all.
        offspring.kill_after_my_death(daemon)
    log_lines = LogWriter()
    log_lines.configure(config.log)
    is_settled = True
    try:
        loop = Loop()
        supervisor = Supervisor(config, read_config, daemon, state, log_lines, loop)

        def on_bug(thread: threading.ExceptHookArgs) -> None:
            log.critical(
                "daemon.bug", backtrace="".join(traceback.format_exception(thread.exc_value)).splitlines()
            )
            loop.call_soon(lambda: supervisor.stop("a bug", Error(f"internal error: {thread.exc_value!r}")))

        threading.excepthook = on_bug
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # The command line held them back until now.
        gc.freeze()
        is_settled = False
        supervisor.run()
        is_settled = supervisor.heartbeat.has_signed_off
        if supervisor.failure:
            raise supervisor.failure
        log.info(
            "daemon.stopped", **({} if is_settled else {"unsettled": "the next start will tidy up in Redis"})
        )
    finally:
        for number in ipc.CONTROL_SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # A late one must not change the exit status.
        state.close(is_settled)
        log_lines.close()
        if os.getpid() != 1:  # Else the kernel does it, and in a container they need not all be ours.
            processes.kill_descendants(os.getpid())
