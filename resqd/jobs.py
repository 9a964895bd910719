"""Defining jobs, middleware and hooks."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, Generic, Literal, ParamSpec, Self, TypeVar, Unpack, cast, overload

from resqd.calls import CallShape
from resqd.client import default_client
from resqd.config import read_section
from resqd.config.settings import Policy
from resqd.errors import error_name
from resqd.outgoing import Delivery, Options
from resqd.units import Duration
from resqd.wire.payload import Job, argument_list

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
T = TypeVar("T")

Middleware = Callable[[Job, Callable[[], Any]], object]
FailureHook = Callable[[Job, BaseException, bool], object]
WorkerHook = Callable[[], object]

M = TypeVar("M", bound=Middleware)
F = TypeVar("F", bound=FailureHook)
W = TypeVar("W", bound=WorkerHook)


class JobOptions(Options, total=False):
    """What `@resqd.job` takes: the job's own policy, and defaults for enqueueing it."""

    timeout: Duration | None
    retries: int
    backoff: Duration | Sequence[Duration]
    retry_on: type[BaseException] | Sequence[type[BaseException] | str]
    on_interrupt: Literal["requeue", "fail"]


POLICY_KEYS = JobOptions.__annotations__.keys() - Options.__annotations__.keys()


class Declared:
    """All that job code has declared in this process, in order."""

    jobs: "list[JobDefinition[..., object]]" = []  # noqa: RUF012
    middleware: list[Middleware] = []  # noqa: RUF012
    on_failure: list[FailureHook] = []  # noqa: RUF012
    on_worker_start: list[WorkerHook] = []  # noqa: RUF012
    on_worker_stop: list[WorkerHook] = []  # noqa: RUF012


running_job: ContextVar[Job | None] = ContextVar("resqd job", default=None)


class JobDefinition(Generic[P, R]):
    """A function that is also a job. Calling it runs it here and now."""

    def __init__(self, function: Callable[P, R], name: str, options: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.name = name
        self.policy = read_policy(name, options)
        self._shape = CallShape(function)
        self._options = cast(Options, {key: options[key] for key in options.keys() - POLICY_KEYS})
        self._delivery = Delivery.of(self._options)

    @property
    def queue(self) -> str:
        return self._delivery.queue

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> bool:
        """Returns False only if the job is unique and one like it is already there."""
        return bool(default_client().send(self.name, [self._shape.pack(args, kwargs)], self._delivery))

    def enqueue_many(self, calls: Iterable[Sequence[object]]) -> int:
        """One job for each list of positional arguments. Returns how many were enqueued."""
        calls = map(argument_list, calls)
        return default_client().stream(
            self.name, (self._shape.pack(args, {}) for args in calls), self._delivery
        )

    def using(self, **options: Unpack[Options]) -> Self:
        """The same job, to be enqueued with these options."""
        variant = copy.copy(self)
        no_time: Options = {"delay": None, "at": None} if options.keys() & {"delay", "at"} else {}
        variant._options = self._options | no_time | options
        variant._delivery = Delivery.of(variant._options)
        return variant

    def __repr__(self) -> str:
        return f"<resqd job {self.name}>"


def read_policy(name: str, options: Mapping[str, Any]) -> Policy:
    """The policy that a job's own code gives."""
    given = {key: options[key] for key in POLICY_KEYS & options.keys()}
    if given.get("timeout", "") is None:
        given["timeout"] = "none"
    if (kinds := given.get("retry_on")) is not None:
        kinds = kinds if isinstance(kinds, list | tuple) else [kinds]
        given["retry_on"] = [error_name(kind) if isinstance(kind, type) else kind for kind in kinds]
    return read_section(Policy, given, name)


@overload
def job(function: Callable[P, R], /) -> JobDefinition[P, R]: ...
@overload
def job(
    name: str | None = None, /, **options: Unpack[JobOptions]
) -> Callable[[Callable[P, T]], JobDefinition[P, T]]: ...
def job(name: Callable[..., object] | str | None = None, /, **options: Any) -> object:
    """Make a function a job. Without a name, it is called `module.function`."""

    def define(function: Callable[P, T]) -> JobDefinition[P, T]:
        if inspect.isclass(function):
            raise TypeError(
                f"@resqd.job is for functions; the class {function.__name__} only needs a perform method"
            )
        wire_name = name if isinstance(name, str) else f"{function.__module__}.{function.__name__}"
        Declared.jobs.append(definition := JobDefinition(function, wire_name, options))
        return definition

    return define(name) if callable(name) else define


def current() -> Job:
    """The job that is running here."""
    if (running := running_job.get()) is None:
        raise LookupError("resqd.current() was called outside a job")
    return running


def middleware(function: M) -> M:
    """Wrap every job in `function(job, call_next)`. The first one declared is outermost."""
    if inspect.iscoroutinefunction(function):
        raise TypeError("middleware must be a plain function; call_next() also waits for async jobs")
    Declared.middleware.append(function)
    return function


def on_failure(function: F) -> F:
    """Call `function(job, error, will_retry)` after each failed run, kills and crashes included."""
    Declared.on_failure.append(function)
    return function


def on_worker_start(function: W) -> W:
    """Call `function()` once in each worker process, after the fork and before its first job."""
    Declared.on_worker_start.append(function)
    return function


def on_worker_stop(function: W) -> W:
    """Call `function()` once in each worker process, after its last job."""
    Declared.on_worker_stop.append(function)
    return function
