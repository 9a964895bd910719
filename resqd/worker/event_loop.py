"""The one event loop that a process's async jobs share, on a thread of its own."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from resqd.errors import leaves
from resqd.model.job import Job, running_job
from resqd.worker.results import finish

_starting = threading.Lock()
_executor_calls: "WeakKeyDictionary[Job, set[object]]" = WeakKeyDictionary()


def shared_loop() -> tuple[asyncio.AbstractEventLoop, int]:
    """The loop and its thread's id. It starts at the first call."""
    with _starting:
        return _start()


@cache
def _start() -> tuple[asyncio.AbstractEventLoop, int]:
    loop = asyncio.new_event_loop()
    _count_executor_calls(loop)
    thread = threading.Thread(target=_run, args=[loop], name="resqd event loop", daemon=True)
    thread.start()
    return loop, thread.ident or 0


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            continue  # From a task that some job started. The other jobs still need the loop.


def has_thread_work(job: Job) -> bool:
    """Whether something that the job handed to an executor may still be running."""
    return bool(_executor_calls.get(job))


def _count_executor_calls(loop: asyncio.AbstractEventLoop) -> None:
    run_in_executor = loop.run_in_executor

    def counted(executor: Any, func: Callable[..., Any], *args: Any) -> Any:
        future = run_in_executor(executor, func, *args)
        if (job := running_job.get()) is not None:
            calls = _executor_calls.setdefault(job, set())
            calls.add(future)
            # Cancelling such a future does not stop its thread.
            future.add_done_callback(lambda done: None if done.cancelled() else calls.discard(done))
        return future

    loop.run_in_executor = counted  # type: ignore[method-assign, assignment]


def cancel(task: "asyncio.Task[Any]", if_at_fault: Callable[[], None]) -> bool:
    """From another thread. Returns whether the task is blocking the loop. If another is, it is blameless."""
    loop = task.get_loop()
    if is_blocking := asyncio.current_task(loop) is task:
        if_at_fault()

    def on_loop() -> None:
        if not task.done():
            if_at_fault()
            task.cancel()

    loop.call_soon_threadsafe(on_loop)
    return is_blocking


def as_raised(error: BaseException, interruption: BaseException | None) -> BaseException:
    """What an interrupted task counts as having raised: the interruption, from the place where it was."""
    if interruption is None:
        return error
    if isinstance(error, asyncio.CancelledError):
        return interruption.with_traceback(error.__traceback__)
    if isinstance(error, BaseExceptionGroup) and interruption not in leaves(error):
        # A TaskGroup leaves out its own cancellation if a task raises while it is being cancelled.
        whole = BaseExceptionGroup(error.message, [interruption, *error.exceptions])
        return whole.with_traceback(error.__traceback__)
    return error


class Awaited:
    """An awaitable on the shared loop, seen from another thread."""

    def __init__(self, awaitable: Awaitable[Any]) -> None:
        self._loop, self.thread = shared_loop()
        self._awaitable = awaitable
        self._result: Future[Any] = Future()
        self.task: asyncio.Task[None] | None = None  # Once it has begun.
        self._loop.call_soon_threadsafe(self._start)  # This carries the caller's context variables along.

    def wait(self) -> Any:
        if (error := self._result.exception()) is not None:  # `result` overlooks an error that is falsy.
            raise error
        return self._result.result()

    def _start(self) -> None:
        self._starting = self._loop.create_task(self._run())  # The loop itself keeps only a weak reference.

    async def _run(self) -> None:
        self.task = asyncio.current_task()
        try:
            self._result.set_result(await self._awaitable)
        except BaseException as error:
            self._result.set_exception(error)


def complete(result: object) -> None:
    """See a hook's call to its end, since it may be `async def` too."""
    finish(result, lambda awaitable: Awaited(awaitable).wait())
