"""Declaring middleware and hooks."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from resqd.api.arguments import is_async, is_generator, signature_of
from resqd.api.declared import Declared, FailureHook, Middleware, WorkerHook, declare

M = TypeVar("M", bound=Middleware)
F = TypeVar("F", bound=FailureHook)
W = TypeVar("W", bound=WorkerHook)


def _add_hook(hooks: list[Any], function: Callable[..., object]) -> None:
    if is_generator(function):
        raise TypeError(f"the hook {function!r} is a generator, so calling it would run none of its code")
    declare(function)
    hooks.append(function)


def middleware(function: M) -> M:
    """Wrap every job. The first one declared is outermost.

    Either it is a generator `function(job)`, and the job runs at its one `yield`. Or it is a plain
    `function(job, call_next)`, which can also skip or repeat the job, but costs an async job a thread.
    """
    if is_async(function) or inspect.isasyncgenfunction(inspect.unwrap(function)):
        raise TypeError("middleware must be a plain function or generator, which serves async jobs too")
    if inspect.isgeneratorfunction(function):
        try:
            signature_of(function).bind(None)
        except TypeError:
            raise TypeError(
                "middleware that is a generator takes only the job, which runs at its yield"
            ) from None
    elif is_generator(function) or is_generator(inspect.unwrap(function)):
        raise TypeError("middleware with a yield must be the generator function itself, without a decorator")
    declare(function)
    Declared.middleware.append(function)
    return function


def on_failure(function: F) -> F:
    """Call `function(job, error, will_retry)` after each failed run, kills and crashes included."""
    _add_hook(Declared.on_failure, function)
    return function


def on_worker_start(function: W) -> W:
    """Call `function()` once in each worker process, after the fork and before its first job."""
    _add_hook(Declared.on_worker_start, function)
    return function


def on_worker_stop(function: W) -> W:
    """Call `function()` once in each worker process, after its last job."""
    _add_hook(Declared.on_worker_stop, function)
    return function
