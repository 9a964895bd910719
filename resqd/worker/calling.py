"""Calls a job's code through the middleware, on a thread or on the event loop."""

from collections.abc import Awaitable, Callable, Generator
from functools import partial
from types import CoroutineType
from typing import Any

from resqd.api.arguments import bind_by_name
from resqd.errors import Cancelled, Timeout, leaves
from resqd.model.job import Job
from resqd.worker.event_loop import Awaited, as_raised
from resqd.worker.plans import Plan
from resqd.worker.results import finish, refuse_unfinished

Layer = Generator[Any, None, Any]  # A middleware that is at its yield.


class Caller:
    """Whoever runs a job, as the job's calls see them."""

    __slots__ = ()
    interruption: BaseException | None = None  # What a cancellation of the job's task stands for.

    def wait(self, awaitable: Awaitable[object]) -> object:
        return Awaited(awaitable).wait()


def call_job(job: Job, plan: Plan, caller: Caller, depth: int = 0) -> object:
    """On a thread: call the middleware from `depth` inwards, and at the centre the job."""
    if depth < len(plan.layers):
        layer, has_yield = plan.layers[depth]
        if not has_yield:
            result = layer(job, partial(call_job, job, plan, caller, depth + 1))
            return None if result is None else refuse_unfinished(result)
        entered = _enter(layer, job)
        try:
            result = call_job(job, plan, caller, depth + 1)
        except BaseException as error:
            _leave([entered], error)
            return None
        _leave([entered], None)
        return result
    if plan.loop_layers is not None:
        return caller.wait(call_async_job(job, plan, caller))
    if plan.shape or job.kwargs or job.metadata.names is not None:
        result = _call_with_keywords(job, plan)
    else:
        result = plan.function(*job.args)
    return None if result is None else finish(result, caller.wait)


async def call_async_job(job: Job, plan: Plan, caller: Caller) -> object:
    """On the event loop: an `async def` job, within the middleware that runs there with it."""
    entered: list[Layer] = []
    try:
        for layer in plan.loop_layers or ():
            entered.append(_enter(layer, job))
        if plan.shape or job.kwargs or job.metadata.names is not None:
            result = await _call_with_keywords(job, plan)
        else:
            result = await plan.function(*job.args)
        if result is not None:
            while isinstance(result, CoroutineType):  # An async decorator may return the one beneath it.
                result = await result
            refuse_unfinished(result)
    except BaseException as error:
        _leave(entered, as_raised(error, caller.interruption))
        return None
    if entered:
        _leave(entered, None)
    return result


def _call_with_keywords(job: Job, plan: Plan) -> Any:
    if job.metadata.names is not None:
        args, kwargs = bind_by_name(job.args, job.metadata.names)
    elif job.kwargs or not (plan.shape and job.args):
        args, kwargs = job.args, dict(job.kwargs)
    else:
        args, kwargs = plan.shape.unpack(job.args)
    return plan.function(*args, **kwargs)


def _enter(layer: Callable[[Job], Layer], job: Job) -> Layer:
    generator = layer(job)
    for _ in generator:
        return generator
    raise RuntimeError(f"the middleware {_name(generator)} returned before its yield, so the job did not run")


def _leave(entered: list[Layer], error: BaseException | None) -> None:
    """Resume each layer, from the innermost out, with what was raised within it. Raises what is left."""
    for generator in reversed(entered):
        try:
            if error is None:
                if next(generator, generator) is generator:
                    continue
            else:
                generator.throw(error)
            generator.close()
            error = RuntimeError(f"the middleware {_name(generator)} has more than one yield")
        except StopIteration:
            # It swallowed the error, which is success. But an interrupted job has not done its work.
            assert error is not None
            error = error if any(isinstance(leaf, Timeout | Cancelled) for leaf in leaves(error)) else None
        except BaseException as raised:
            # A job's StopIteration turns into a RuntimeError on its way through a generator.
            is_passed_on = isinstance(error, StopIteration) and raised.__cause__ is error
            error = error if is_passed_on else raised
    if error is not None:
        raise error


def _name(generator: Layer) -> str:
    return str(getattr(generator, "__qualname__", generator))
