"""Imports job code and gives each job its names."""

import inspect
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from types import MethodType
from typing import Any, NamedTuple

from resqd.api.arguments import CallShape, is_async, is_generator, needs_instance
from resqd.api.declared import Declared
from resqd.api.definitions import POLICY_KEYS, JobDefinition, read_policy
from resqd.config import Config
from resqd.config.settings import Policy
from resqd.errors import ConfigError
from resqd.ipc.messages import Spec
from resqd.model.delivery import DEFAULTS, Delivery
from resqd.model.description import JobDescription, LoadedCode
from resqd.worker.loading import imports
from resqd.worker.loading.decorators import refuse_skipped_decorators
from resqd.worker.loading.discovery import job_files
from resqd.worker.loading.exception_names import unknown_names


class Handler(NamedTuple):
    target: object  # The job, class or function, as the code has it.
    function: Callable[..., Any]
    shape: CallShape
    policy: Policy  # What its own code says.
    delivery: Delivery  # Likewise.
    origin: str  # "module:name"
    is_async: bool


class Catalog(NamedTuple):
    handlers: dict[str, Handler]
    modules: list[str]
    unknown_exceptions: list[str]  # Names in any retry_on that this pool's code cannot raise.

    def describe(self) -> LoadedCode:
        jobs = {
            name: JobDescription(
                one.origin, one.delivery, one.shape.describe(), list(one.policy.retry_on or ())
            )
            for name, one in self.handlers.items()
        }
        has_async = any(one.is_async for one in self.handlers.values())
        blocking = [one for one in Declared.middleware if has_async and not inspect.isgeneratorfunction(one)]
        names = [getattr(one, "__qualname__", type(one).__name__) for one in blocking]
        return LoadedCode(jobs, self.modules, self.unknown_exceptions, names)


def load(config: Config, spec: Spec) -> Catalog:
    """Raises ConfigError, or whatever the job code raises."""
    code, path = config.code(spec["pool"]), spec["path"]
    sys.path[:0] = path
    # A cached file counts as current if its source has the same size and second, which a quick edit can have.
    sys.dont_write_bytecode = True
    named_handlers = {name: job.handler for name, job in config.job.items() if job.handler}
    for name in filter(None, [code.setup, *(code.modules or ()), *named_handlers.values()]):
        imports.refuse_shadowed(name, path)
    if code.setup:
        pkgutil.resolve_name(code.setup)()
    modules = _discover(spec) if code.modules is None else list(code.modules)
    for name in modules:
        import_module(name)
    bound = {name: _bind(name, handler, config) for name, handler in named_handlers.items()}
    classes = list(dict.fromkeys(_job_classes(modules)))

    declaring = {module for one in Declared.everything for module in one.importers[:1]}
    declaring |= {job_class.__module__ for job_class in classes}
    declaring |= {handler.partition(":")[0] for handler in named_handlers.values()}
    imports.refuse_loaded_twice(declaring)
    declaring |= {module for one in Declared.everything for module in one.importers}
    for name in code.modules or ():
        imports.refuse_without_jobs(name, declaring)
    refuse_skipped_decorators()

    handlers: dict[str, Handler] = {}
    for definition in Declared.jobs:
        _add(handlers, definition.name, handler_for(definition.name, definition))
    for name, handler in _class_handlers(classes, config):
        _add(handlers, name, handler)
    for name, found in bound.items():
        if found and (name not in handlers or handlers[name].target is not found.target):
            _add(handlers, name, found)
    if not handlers:
        # It would empty its queues into the failed list.
        where = ", ".join(code.modules or path)
        raise ConfigError(f"no job was found{where and f' in {where}'}; check path and modules under [jobs]")

    policies = [config.jobs, *config.queue.values(), *config.job.values()]
    policies += [handler.policy for handler in handlers.values()]
    retried = {name for policy in policies for name in policy.retry_on or ()}
    return Catalog(handlers, modules, unknown_names(retried, declaring - {"__main__"}, path))


def _add(handlers: dict[str, Handler], name: str, handler: Handler) -> None:
    if name in handlers:
        raise ConfigError(f"two jobs are named {name}: {handlers[name].origin} and {handler.origin}")
    handlers[name] = handler


def _discover(spec: Spec) -> list[str]:
    files = job_files(spec["path"], spec["earlier_modules"])
    for file in files:
        imports.refuse_other_file(file.stem, str(file))
    return [file.stem for file in files]


def _class_handlers(classes: list[type], config: Config) -> Iterator[tuple[str, Handler]]:
    """A [job.NAME] section under either of a class's names holds for both."""
    short_names = Counter(job_class.__name__ for job_class in classes)
    for job_class in classes:
        names = [f"{job_class.__module__}.{job_class.__name__}"]
        if short_names[job_class.__name__] == 1:
            names.append(job_class.__name__)
        for name, other in zip(names, reversed(names), strict=True):
            handler = handler_for(name, job_class)
            if other != name and (section := config.job.get(other)):
                policy = Policy.layered(handler.policy, section)
                handler = handler._replace(policy=policy, delivery=_on_queue(handler.delivery, section.queue))
            yield name, handler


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
    function = method = target
    policy, delivery = Policy(), DEFAULTS
    if isinstance(target, JobDefinition):
        function, policy, delivery = target.function, target.policy, target.target.delivery
        method = function
    elif inspect.isclass(target):
        if not callable(getattr(target, "perform", None)):
            raise ConfigError(f"{origin}, the handler of {name}, is a class without a perform method")
        function, method = _performer(target)
        policy = read_policy(name, {key: getattr(target, key) for key in POLICY_KEYS if hasattr(target, key)})
        if isinstance(method, JobDefinition):
            policy, delivery = Policy.layered(policy, method.policy), method.target.delivery
            method = method.function
        delivery = _on_queue(delivery, getattr(target, "queue", None))
    elif needs_instance(target):
        raise ConfigError(f"{origin}, the handler of {name}, needs an instance; name a class or a function")
    if inspect.isclass(inner := inspect.unwrap(method)) and hasattr(inner, "perform"):
        raise ConfigError(
            f"{origin} only wraps a class, so it would never call perform; decorate that instead"
        )
    if is_generator(method):
        raise ConfigError(f"{origin} is a generator, so calling it would run none of its code")
    return Handler(target, function, CallShape.of(method), policy, delivery, origin, is_async(method))


def _on_queue(delivery: Delivery, queue: object) -> Delivery:
    return replace(delivery, queue=queue) if isinstance(queue, str) else delivery


def _performer(job_class: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The function to call, and the method that it calls. An instance method gets a new instance."""
    declared = inspect.getattr_static(job_class, "perform")
    if not hasattr(declared, "__get__") or _ignores_instance(
        inspect.unwrap(declared, stop=_ignores_instance)
    ):
        return job_class.perform, job_class.perform

    def perform(*args: object, **kwargs: object) -> object:
        return job_class().perform(*args, **kwargs)

    return perform, MethodType(job_class.perform, job_class)


def _ignores_instance(method: object) -> bool:
    return isinstance(method, staticmethod | classmethod | MethodType)
