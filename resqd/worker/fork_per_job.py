"""`max_jobs = 1` on preloaded code: the worker keeps its lease, and forks a child for each job.

Replacing the whole worker each time takes three times as long. The child shares the worker's slot and the
worker dies as its child died, so the supervisor need not know the difference.
"""

import os
import pickle
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from resqd import ipc
from resqd.logs.tracebacks import report
from resqd.system import processes
from resqd.worker import lifecycle
from resqd.worker.context import Context

T = TypeVar("T")


class ForkPerJob:
    def __init__(self, context: Context, enter: Callable[[], None]) -> None:
        self._context, self._enter = context, enter
        self._child = 0

    def prepare(self) -> None:
        lifecycle.retire_on_stop_signals(self._context)
        for number in (ipc.INTERRUPT, ipc.DUMP_STACKS):
            signal.signal(number, lambda got, _: self._forward(got))
        self.call(lambda: None)  # Start hooks must have succeeded once before the worker is ready.

    def call(self, work: Callable[[], T]) -> T:
        parent = os.getpid()
        with open(processes.memory_file("resqd result"), "r+b", buffering=0) as result:
            if not (child := os.fork()):
                self._be_child(parent, work, result.fileno())
            self._child = child
            _, status = os.waitpid(child, 0)
            self._child = 0
            result.seek(0)
            if status or not (pickled := result.readall()):
                _die_likewise(status)
        return pickle.loads(pickled)  # type: ignore[no-any-return]

    def _be_child(self, parent: int, work: Callable[[], object], result: int) -> NoReturn:
        context, identity = self._context, os.fstat(result).st_ino
        try:
            processes.die_with(parent)
            # Nobody else times the hooks here, and SIGALRM kills.
            signal.setitimer(signal.ITIMER_REAL, context.config.daemon.start_timeout)
            self._enter()
            signal.setitimer(signal.ITIMER_REAL, 0)
            returned = work()
            with suppress(OSError):
                if os.fstat(result).st_ino == identity:  # A job may have closed it, and opened another.
                    os.write(result, pickle.dumps(returned))
            signal.setitimer(signal.ITIMER_REAL, context.config.daemon.start_timeout)
            lifecycle.leave(context)
        except BaseException as error:
            report(context.channel, error)
        os._exit(1)

    def _forward(self, number: int) -> None:
        if self._child:
            with suppress(ProcessLookupError):
                os.kill(self._child, number)


def _die_likewise(status: int) -> NoReturn:
    if os.WIFSIGNALED(status):
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        signal.raise_signal(os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))
