"""Everything needed to run one kind of job from one queue, worked out once."""

from collections.abc import Callable
from typing import Any, NoReturn

from resqd.api.arguments import CallShape
from resqd.config import Config
from resqd.config.settings import Policy
from resqd.errors import UnknownJob
from resqd.worker.loading.catalog import Catalog


class Plan:
    __slots__ = ("function", "policy", "shape", "timeout")

    def __init__(self, function: Callable[..., Any], policy: Policy, shape: CallShape | None = None) -> None:
        self.function = function
        self.policy = policy
        self.timeout = policy.timeout
        self.shape = shape if shape and shape.needs_unpacking else None

    @classmethod
    def failing(cls, error: Exception, policy: Policy) -> "Plan":
        def fail(*_args: object, **_kwargs: object) -> NoReturn:
            raise error

        return cls(fail, policy)


class QueuePlans(dict[str, Plan]):
    """By job name. A name is only ever looked up here, never imported."""

    def __init__(self, queue: str, catalog: Catalog, config: Config) -> None:
        self._queue, self._catalog, self._config = queue, catalog, config

    def __missing__(self, name: str) -> Plan:
        if handler := self._catalog.handlers.get(name):
            policy = self._config.policy(name, self._queue, handler.policy)
            self[name] = Plan(handler.function, policy, handler.shape)
            return self[name]
        # Not kept, or payloads could fill the memory with names.
        policy = self._config.policy(name, self._queue, Policy())
        return Plan.failing(UnknownJob(f"no job is named {name}"), policy)
