"""Defining jobs."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, Literal, ParamSpec, Self, TypeVar, Unpack, cast, overload

from resqd.api.arguments import CallShape, needs_instance
from resqd.api.client import Client, default_client
from resqd.api.declared import Declared, declare
from resqd.api.pipeline import Target
from resqd.config import read_section
from resqd.config.settings import Policy
from resqd.errors import ConfigError, error_name
from resqd.model.delivery import DEFAULTS, Delivery, Options
from resqd.model.job import Job, running_job
from resqd.model.units import Duration
from resqd.wire.payload import argument_list

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
T = TypeVar("T")


class JobOptions(Options, total=False):
    """What `@resqd.job` takes: the job's own policy, and defaults for enqueueing it."""

    timeout: Duration | None
    retries: int
    backoff: Duration | Sequence[Duration]
    retry_on: type[BaseException] | Sequence[type[BaseException] | str]
    on_interrupt: Literal["requeue", "fail"]


POLICY_KEYS = JobOptions.__annotations__.keys() - Options.__annotations__.keys()


class JobDefinition(Generic[P, R]):
    """A function that is also a job. Calling it runs it here and now."""

    def __init__(self, function: Callable[P, R], name: str, options: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, function)
        # A second @resqd.job gives the same function another name.
        self.function: Callable[P, R] = function.function if isinstance(function, JobDefinition) else function
        self.name = name
        self.policy = read_policy(name, options)
        self._shape = CallShape.of(self.function)
        defaults = cast(Options, {key: options[key] for key in options.keys() - POLICY_KEYS})
        self.target = Target(name, DEFAULTS.changed(defaults), self._shape)
        self._modules: list[str] = []  # Importing these declares it.

    @property
    def queue(self) -> str:
        return self.target.delivery.queue

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> bool:
        """Returns False only if the job is unique and one like it is already there."""
        return bool(self._client().send(self.target, [self._shape.pack(args, kwargs)]))

    def enqueue_many(self, calls: Iterable[Sequence[object]]) -> int:
        """One job for each list of positional arguments. Returns how many were enqueued."""
        return self._client().stream(
            self.target, (self._shape.pack(argument_list(args), {}) for args in calls)
        )

    def using(self, **options: Unpack[Options]) -> Self:
        """The same job, to be enqueued with these options."""
        return self._with(self.target.delivery.changed(options))

    def _with(self, delivery: Delivery) -> Self:
        variant = object.__new__(type(self))
        vars(variant).update(vars(self), target=replace(self.target, delivery=delivery))
        return variant

    def _client(self) -> Client:
        if self.name.startswith("__main__.") and Client.diversion is None:
            raise ConfigError(
                f"no worker can know a job as {self.name}; "
                'name it with @resqd.job("Name"), or run its module with python -m'
            )
        return default_client()

    def __reduce__(self) -> tuple[object, ...]:
        """It is pickled by reference, as a function is."""
        return _find_job, (self._modules, self.name, self.target.delivery)

    def __repr__(self) -> str:
        return f"<resqd job {self.name}>"


def _find_job(modules: list[str], name: str, delivery: Delivery) -> object:
    for module in modules:
        import_module(module)
    for definition in reversed(Declared.jobs):
        if definition.name == name:
            return definition if definition.target.delivery == delivery else definition._with(delivery)
    raise LookupError(f"importing {', '.join(modules)} does not declare the job {name}")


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
        if isinstance(function, classmethod) or (callable(function) and needs_instance(function)):
            raise TypeError(
                f"@resqd.job cannot supply the self or cls of {function.__qualname__}; "
                "use a function, a static method, or a class with a perform method"
            )
        if not callable(function):
            raise TypeError(f"@resqd.job takes a name or a function, not {function!r}")
        wire_name = name if isinstance(name, str) else _default_name(function)
        definition = JobDefinition(function, wire_name, options)
        definition._modules = list(filter(None, [definition.__module__, *declare(definition).importers[:1]]))
        Declared.jobs.append(definition)
        return definition

    return define if name is None or isinstance(name, str) else define(name)


def _default_name(function: Callable[..., object]) -> str:
    if not hasattr(function, "__name__"):
        raise TypeError(f'{function!r} has no name of its own; give it one with @resqd.job("Name")')
    module = function.__module__
    if module in ("__main__", "__mp_main__"):  # The second is multiprocessing's copy of the first.
        module = _import_name(vars(sys.modules[module]))
    return f"{module}.{function.__name__}"


def _import_name(script: Mapping[str, Any]) -> str:
    """The name under which a worker imports the running script, or "__main__" if there is no telling."""
    if spec := script.get("__spec__"):
        return str(spec.name)
    file = Path(script.get("__file__", ""))
    return file.stem if file.suffix == ".py" and not file.with_name("__init__.py").exists() else "__main__"


def current() -> Job:
    """The job that is running here."""
    if (running := running_job.get()) is None:
        raise LookupError("resqd.current() was called outside a job")
    return running
