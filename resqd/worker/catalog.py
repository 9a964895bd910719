"""Imports job code and gives each job its names."""

import inspect
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from types import MethodType
from typing import Any, NamedTuple

from resqd.config import Config
from resqd.config.settings import Policy
from resqd.errors import ConfigError
from resqd.ipc import Spec
from resqd.jobs import POLICY_KEYS, Declared, JobDefinition, read_policy
from resqd.queues import DEFAULT_QUEUE
from resqd.worker.discovery import job_files


class Handler(NamedTuple):
    function: Callable[..., Any]
    policy: Policy  # What its own code says.
    queue: str
    origin: str  # "module:name"


class Catalog(NamedTuple):
    handlers: dict[str, Handler]
    modules: list[str]

    def describe(self) -> dict[str, object]:
        jobs = {
            name: {"queue": handler.queue, "origin": handler.origin}
            for name, handler in self.handlers.items()
        }
        return {"jobs": jobs, "modules": self.modules}


def load(config: Config, spec: Spec) -> Catalog:
    """Raises ConfigError, or whatever the job code raises."""
    code = config.code(spec["pool"])
    sys.path[:0] = spec["path"]
    # A cached file counts as current if its source has the same size and second, which a quick edit can have.
    sys.dont_write_bytecode = True
    if code.setup:
        pkgutil.resolve_name(code.setup)()
    if code.modules is None:
        modules = [_import_file(file) for file in job_files(spec["path"], spec["earlier_modules"])]
    else:
        modules = [import_module(name).__name__ for name in code.modules]
    bound = {name: _bind(name, job.handler, config) for name, job in config.job.items() if job.handler}

    handlers: dict[str, Handler] = {}
    classes = list(dict.fromkeys(_job_classes(modules)))
    short_names = Counter(job_class.__name__ for job_class in classes)
    named: list[tuple[str, object]] = [(definition.name, definition) for definition in Declared.jobs]
    named += [(f"{job_class.__module__}.{job_class.__name__}", job_class) for job_class in classes]
    named += [
        (job_class.__name__, job_class) for job_class in classes if short_names[job_class.__name__] == 1
    ]
    for name, target in named:
        _add(handlers, name, handler_for(name, target))
    for name, handler in bound.items():
        if handler and (name not in handlers or handlers[name].origin != handler.origin):
            _add(handlers, name, handler)

    if not handlers:
        # It would empty its queues into the failed list.
        where = ", ".join(code.modules or spec["path"])
        raise ConfigError(f"no job was found{where and f' in {where}'}; check path and modules under [jobs]")
    return Catalog(handlers, modules)


def _add(handlers: dict[str, Handler], name: str, handler: Handler) -> None:
    if name in handlers:
        raise ConfigError(f"two jobs are named {name}: {handlers[name].origin} and {handler.origin}")
    handlers[name] = handler


def _import_file(file: Path) -> str:
    found = getattr(import_module(file.stem), "__file__", None)
    if found is None or not file.samefile(found):
        raise ConfigError(
            f"{file} cannot be imported, because {found or 'a built-in module'} has its name; rename it"
        )
    return file.stem


def _bind(name: str, handler: str, config: Config) -> Handler | None:
    try:
        return handler_for(name, pkgutil.resolve_name(handler))
    except ModuleNotFoundError as error:
        # [job.NAME] holds for all pools, but pools with different code need not all have its module.
        is_own_module = f"{handler.partition(':')[0]}.".startswith(f"{error.name}.")
        if (
            is_own_module
            and len({(config.code(pool).path, config.code(pool).virtualenv) for pool in config.pool}) > 1
        ):
            return None
        raise ConfigError(f"the handler {handler} of {name} cannot be loaded: {error}") from error
    except AttributeError as error:
        raise ConfigError(f"the handler {handler} of {name} cannot be loaded: {error}") from error


def _job_classes(modules: list[str]) -> Iterator[type]:
    """Classes defined in these modules or below them. A library's class with a perform method is no job."""
    prefixes = tuple(f"{name}." for name in modules)
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(prefixes):
            for value in list(vars(module).values()):
                # Not isinstance, which would make lazy proxies such as Django's load.
                is_own_class = issubclass(type(value), type) and value.__module__ == name
                if (
                    is_own_class
                    and callable(getattr(value, "perform", None))
                    and not inspect.isabstract(value)
                ):
                    yield value


def handler_for(name: str, target: Any) -> Handler:
    if not callable(target):
        raise ConfigError(f"the handler of {name} is not callable")
    origin = f"{getattr(target, '__module__', '')}:{getattr(target, '__qualname__', type(target).__name__)}"
    if isinstance(target, JobDefinition):
        handler = Handler(target.function, target.policy, target.queue, origin)
    elif inspect.isclass(target):
        if not callable(getattr(target, "perform", None)):
            raise ConfigError(f"{origin}, the handler of {name}, is a class without a perform method")
        policy = read_policy(name, {key: getattr(target, key) for key in POLICY_KEYS if hasattr(target, key)})
        queue = getattr(target, "queue", None)
        handler = Handler(
            _performer(target), policy, queue if isinstance(queue, str) else DEFAULT_QUEUE, origin
        )
    else:
        handler = Handler(target, Policy(), DEFAULT_QUEUE, origin)
    if inspect.isgeneratorfunction(handler.function) or inspect.isasyncgenfunction(handler.function):
        raise ConfigError(f"{origin} is a generator, so calling it would run none of its code")
    return handler


def _performer(job_class: Any) -> Callable[..., Any]:
    """`perform` itself, or for an instance method a function that calls it on a new instance."""
    if not inspect.isfunction(inspect.getattr_static(job_class, "perform")):
        return job_class.perform  # type: ignore[no-any-return]

    def perform(*args: object, **kwargs: object) -> object:
        return job_class().perform(*args, **kwargs)

    perform.__wrapped__ = MethodType(job_class.perform, job_class)  # type: ignore[attr-defined]
    return perform
