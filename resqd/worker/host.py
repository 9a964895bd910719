"""Makes a process fit to run job code, and winds it up afterwards."""

import _thread
import atexit
import logging
import os
import signal
import sys
from collections.abc import Callable

from resqd import ipc, processes
from resqd.jobs import Declared
from resqd.log import log
from resqd.worker import stack_dumps
from resqd.worker.event_loop import complete
from resqd.worker.shared import Shared
from resqd.worker.tracebacks import describe


def enter(shared: Shared, interrupt: Callable[[], None]) -> None:
    """Raises what the imports or the start hooks raise."""
    atexit._clear()  # What the template registered is the template's to clean up.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()  # Unlike the random module, it would repeat itself in every worker.
    os.register_at_fork(after_in_child=_release_signals)
    if not shared.is_loaded:
        shared.load()
    for hook in Declared.on_worker_start:
        complete(hook())
        shared.capture.adopt_handlers()

    # Only now, since job code may have taken these signals for itself.
    retire_on_stop_signals(shared)
    signal.signal(ipc.INTERRUPT, lambda *_: interrupt())
    stack_dumps.install(shared.slot_file.file)
    # A sleeping thread receives the signals that a job blocks in its own.
    forever = _thread.allocate_lock()
    forever.acquire()
    _thread.start_new_thread(forever.acquire, ())


def leave(shared: Shared) -> None:
    for hook in Declared.on_worker_stop:
        try:
            complete(hook())
        except BaseException as error:
            log.error("hook.failed", hook="on_worker_stop", pid=os.getpid(), **describe(error)._asdict())
    atexit._run_exitfuncs()
    logging.shutdown()
    shared.capture.flush(None)
    processes.kill_descendants(os.getpid())


def retire_on_stop_signals(shared: Shared) -> None:
    for number in ipc.STOP_SIGNALS:
        signal.signal(number, lambda got, _: shared.gate.retire(signal.Signals(got).name))


def _release_signals() -> None:
    """A job's own child processes must die of SIGTERM as usual."""
    for number in ipc.CONTROL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
