"""The one event loop that a process's async jobs share, on a thread of its own."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache
from typing import Any

from resqd.worker.results import finish

_starting = threading.Lock()


def shared_loop() -> tuple[asyncio.AbstractEventLoop, int]:
    """The loop and its thread's id. It starts at the first call."""
    with _starting:
        return _start()


@cache
def _start() -> tuple[asyncio.AbstractEventLoop, int]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=_run, args=[loop], name="resqd event loop", daemon=True)
    thread.start()
    return loop, thread.ident or 0


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            continue  # From a task that some job started. The other jobs still need the loop.


class Awaited:
    """An awaitable on the shared loop, seen from another thread."""

    def __init__(self, awaitable: Awaitable[Any]) -> None:
        self._loop, self.thread = shared_loop()
        self._awaitable = awaitable
        self._task: asyncio.Task[None] | None = None
        self._interruption: BaseException | None = None
        self._result: Future[Any] = Future()
        self._loop.call_soon_threadsafe(self._start)  # This carries the caller's context variables along.

    def wait(self) -> Any:
        if (error := self._result.exception()) is not None:  # `result` overlooks an error that is falsy.
            raise error
        return self._result.result()

    def interrupt(self, error: BaseException, if_at_fault: Callable[[], None]) -> None:
        """Cancel it, and have `wait` raise `error` from the place where it was.

        It is at fault unless another task is blocking the loop.
        """
        self._interruption = error
        if self._task and asyncio.current_task(self._loop) is self._task:
            if_at_fault()
        self._loop.call_soon_threadsafe(if_at_fault)
        self._loop.call_soon_threadsafe(self._cancel)

    def _start(self) -> None:
        self._task = self._loop.create_task(self._run())

    def _cancel(self) -> None:
        if self._task:
            self._loop.call_soon(self._task.cancel)  # After its first step, or `_run` would never begin.

    async def _run(self) -> None:
        try:
            self._result.set_result(await self._awaitable)
        except asyncio.CancelledError as error:
            self._result.set_exception((self._interruption or error).with_traceback(error.__traceback__))
        except BaseExceptionGroup as group:
            # A TaskGroup leaves out its own cancellation if a task raises while it is being cancelled.
            errors = [self._interruption, *group.exceptions] if self._interruption else None
            whole = BaseExceptionGroup(group.message, errors) if errors else group
            self._result.set_exception(whole.with_traceback(group.__traceback__))
        except BaseException as error:
            self._result.set_exception(error)


def complete(result: object) -> None:
    """See a hook's call to its end, since it may be `async def` too."""
    finish(result, lambda awaitable: Awaited(awaitable).wait())
