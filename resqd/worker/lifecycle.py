"""Makes a process fit to run job code, and winds it up afterwards."""

import asyncio
import atexit
import gc
import os
import signal
import threading
from _thread import allocate_lock, start_new_thread
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn, Protocol

from resqd import ipc
from resqd.api.declared import Declared
from resqd.ipc import messages
from resqd.ipc.slots import Slot
from resqd.logs import log
from resqd.logs.tracebacks import describe
from resqd.model.job import running_job
from resqd.system import processes
from resqd.worker import open_files, stacks
from resqd.worker.context import Context, Setup
from resqd.worker.event_loop import complete
from resqd.worker.loading import catalog, green_threads
from resqd.worker.loading.preloading import Preload
from resqd.worker.plans import Plans


class Finished(SystemExit):
    """A worker's orderly exit. A plain SystemExit comes from job code, and is an error."""


class Preloaded(NamedTuple):
    plans: Plans
    imports: Preload  # What importing the job code has left in the template.


class Interruptible(Protocol):
    """What signal handlers need of a worker."""

    def interrupt_overdue(self) -> None: ...

    def tasks(self) -> Iterator[tuple[Slot, "asyncio.Task[Any]"]]: ...


def load(setup: Setup) -> Plans:
    """Import the job code, in the template or in each worker. Raises what the imports raise."""
    # Exit hooks run in reverse order, so these come after the job code's.
    atexit.register(setup.capture.flush, None)
    atexit.register(open_files.flush, is_last=True)
    loaded = catalog.load(setup.config, setup.spec)
    green_threads.refuse(setup.pool.threads)
    setup.capture.flush(None)
    setup.channel.send(messages.Loaded(loaded.describe()))
    return Plans(loaded, setup.config)


def enter(context: Context, preloaded: Preloaded | None, worker: Interruptible) -> None:
    """Raises what the start hooks raise."""
    os.register_at_fork(after_in_child=_release_signals)
    if preloaded:
        preloaded.imports.make_own()
    for hook in Declared.on_worker_start:
        complete(hook())
    green_threads.refuse(context.pool.threads)

    # Only now, since job code may have taken these signals for itself.
    retire_on_stop_signals(context)
    signal.signal(ipc.INTERRUPT, lambda *_: worker.interrupt_overdue())
    stacks.install(context.slot_file.file, worker.tasks)
    _start_sleeper()


def leave(context: Context) -> NoReturn:
    """End as any Python program does: wait for threads, run exit hooks, and write out open files."""
    running_job.set(None)
    for hook in Declared.on_worker_stop:
        try:
            complete(hook())
        except BaseException as error:
            log.error("hook.failed", hook="on_worker_stop", pid=os.getpid(), **describe(error)._asdict())
    if context.control.has_leftovers:
        # What a timed-out or cancelled job has started must not go on beside its retry.
        processes.kill_descendants(os.getpid())
        _exit_quickly()
    if threading.active_count() > 1:
        open_files.flush()  # If a thread never ends, this process will be killed.
    if context.forks_per_job:
        threading._shutdown()  # type: ignore[attr-defined]
        _exit_quickly()
    gc.unfreeze()
    raise Finished


def retire_on_stop_signals(context: Context) -> None:
    for number in ipc.STOP_SIGNALS:
        signal.signal(number, lambda got, _: context.control.retire(signal.Signals(got).name))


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
