"""Makes a process fit to run job code, and winds it up afterwards."""

import atexit
import gc
import os
import signal
import threading
from _thread import allocate_lock, start_new_thread
from collections.abc import Callable
from typing import NoReturn

from resqd import ipc
from resqd.api.definitions import Declared, running_job
from resqd.logs import log
from resqd.logs.tracebacks import describe
from resqd.system import processes
from resqd.worker import open_files, stack_dumps
from resqd.worker.context import Shared
from resqd.worker.event_loop import complete
from resqd.worker.loading import green_threads


class Finished(SystemExit):
    """A worker's orderly exit. A plain SystemExit comes from job code, and is an error."""


def enter(shared: Shared, interrupt: Callable[[], None]) -> None:
    """Raises what the imports or the start hooks raise."""
    os.register_at_fork(after_in_child=_release_signals)
    if shared.is_loaded:
        shared.preload.make_own()
    else:
        shared.load()
    for hook in Declared.on_worker_start:
        complete(hook())
    green_threads.refuse(shared.pool.threads)

    def on_interrupt(*_: object) -> None:
        shared.was_interrupted = True
        interrupt()

    # Only now, since job code may have taken these signals for itself.
    retire_on_stop_signals(shared)
    signal.signal(ipc.INTERRUPT, on_interrupt)
    stack_dumps.install(shared.slot_file.file)
    _start_sleeper()


def leave(shared: Shared) -> NoReturn:
    """End as any Python program does: wait for threads, run exit hooks, and write out open files."""
    running_job.set(None)
    for hook in Declared.on_worker_stop:
        try:
            complete(hook())
        except BaseException as error:
            log.error("hook.failed", hook="on_worker_stop", pid=os.getpid(), **describe(error)._asdict())
    if shared.was_interrupted:
        # What a timed-out or cancelled job has started must not go on beside its retry.
        processes.kill_descendants(os.getpid())
        _exit_quickly()
    if threading.active_count() > 1:
        open_files.flush()  # If a thread never ends, this process will be killed.
    if shared.forks_per_job:
        threading._shutdown()  # type: ignore[attr-defined]
        _exit_quickly()
    gc.unfreeze()
    raise Finished


def retire_on_stop_signals(shared: Shared) -> None:
    for number in ipc.STOP_SIGNALS:
        signal.signal(number, lambda got, _: shared.claims.retire(signal.Signals(got).name))


def _start_sleeper() -> None:
    """A sleeping thread receives the signals that a job blocks in its own."""
    started, forever = allocate_lock(), allocate_lock()

    def sleep() -> None:
        started.release()
        forever.acquire()

    started.acquire()
    forever.acquire()
    start_new_thread(sleep, ())
    started.acquire()  # Python 3.14 cannot dump the stacks of a crash while a thread is starting.


def _exit_quickly() -> NoReturn:
    """Python's own exit always waits for threads, and taking every module apart costs more than a fork."""
    atexit._run_exitfuncs()
    processes.kill_descendants(os.getpid())
    os._exit(0)


def _release_signals() -> None:
    """A job's own child processes must die of SIGTERM as usual."""
    for number in ipc.CONTROL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
