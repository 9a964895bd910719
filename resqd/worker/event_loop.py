"""The one event loop that a process's async jobs share, on a thread of its own."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from resqd.errors import leaves
from resqd.model.job import Job, running_job
from resqd.worker.results import finish

_starting = threading.Lock()
_executor_calls: "WeakKeyDictionary[Job, set[object]]" = WeakKeyDictionary()
_own_tasks: "WeakKeyDictionary[Job, set[asyncio.Task[Any]]]" = WeakKeyDictionary()
_BLOCKED_AFTER = 0.25


def shared_loop() -> tuple[asyncio.AbstractEventLoop, int]:
    """The loop and its thread's id. It starts at the first call."""
    with _starting:
        return _start()


@cache
def _start() -> tuple[asyncio.AbstractEventLoop, int]:
    loop = asyncio.new_event_loop()
    _count_executor_calls(loop)
    _count_tasks(loop)
    thread = threading.Thread(target=_run, args=[loop], name="resqd event loop", daemon=True)
    thread.start()
    return loop, thread.ident or 0


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            continue  # From a task that some job started. The other jobs still need the loop.


def has_work_left(job: Job) -> bool:
    """Whether something that the job handed to an executor, or a task that it started, may go on."""
    tasks = list(_own_tasks.get(job, ()))
    return bool(_executor_calls.get(job)) or not all(task.done() or task.cancelling() for task in tasks)


def task_starter(loop: asyncio.AbstractEventLoop) -> "Callable[[Any], asyncio.Task[None]]":
    """The loop's `create_task` for resqd's own tasks, which are not counted."""
    return partial(type(loop).create_task, loop)


def _count_tasks(loop: asyncio.AbstractEventLoop) -> None:
    create_task = loop.create_task

    def counted(coro: Any, **options: Any) -> Any:
        task = create_task(coro, **options)
        if (job := running_job.get()) is not None:
            tasks = _own_tasks.setdefault(job, set())
            tasks.add(task)
            task.add_done_callback(tasks.discard)
        return task

    loop.create_task = counted  # type: ignore[method-assign]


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
    loop, has_turned = task.get_loop(), threading.Event()
    if is_running := asyncio.current_task(loop) is task:
        if_at_fault()

    def on_loop() -> None:
        has_turned.set()
        if not task.done():
            if_at_fault()
            task.cancel()

    loop.call_soon_threadsafe(on_loop)
    # A busy task is often the current one, though it soon reaches its next await.
    return is_running and not has_turned.wait(_BLOCKED_AFTER) and asyncio.current_task(loop) is task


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
        self._starting = task_starter(self._loop)(self._run())  # The loop itself keeps only a weak reference.
        self._loop.call_soon(self._start_again_if_cancelled)

    def _start_again_if_cancelled(self) -> None:
        """A job that cancels all tasks also hits those that have not begun."""
        if self.task is None:
            self._start()

    async def _run(self) -> None:
        self.task = asyncio.current_task()
        try:
            self._result.set_result(await self._awaitable)
        except BaseException as error:
            self._result.set_exception(error)


def complete(result: object) -> None:
    """See a hook's call to its end, since it may be `async def` too."""
    finish(result, lambda awaitable: Awaited(awaitable).wait())
