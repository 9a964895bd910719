"""Judges what a job, a middleware or a hook returned, since a call can return before its code has run."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import _GeneratorContextManagerBase
from types import AsyncGeneratorType, CoroutineType, GeneratorType

Wait = Callable[[Awaitable[object]], object]


def finish(result: object, wait: Wait) -> object:
    """The value of a job's or a hook's call, once all of its code has run."""
    if isinstance(result, Awaitable):
        result = wait(result)
        # An async decorator may return the coroutine beneath it. Other awaitables can resolve to themselves.
        while isinstance(result, CoroutineType):
            result = wait(result)
    return refuse_unfinished(result)


def refuse_unfinished(result: object) -> object:
    """Raises TypeError for a generator or a coroutine that still has code to run."""
    code = result.gen if isinstance(result, _GeneratorContextManagerBase) else result
    if (isinstance(code, GeneratorType) and code.gi_frame) or (
        isinstance(code, AsyncGeneratorType) and code.ag_frame
    ):
        raise TypeError(f"{code.__qualname__} is a generator that nothing iterates, so its code did not run")
    if isinstance(code, CoroutineType) and inspect.getcoroutinestate(code) == inspect.CORO_CREATED:
        code.close()
        raise TypeError(f"{code.__qualname__} is async, but middleware must be a plain function")
    return result
