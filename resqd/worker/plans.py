"""Everything needed to run one kind of job from one queue, worked out once."""

import inspect
from collections.abc import Callable
from typing import Any, NoReturn

from resqd.api.arguments import CallShape
from resqd.api.declared import Declared
from resqd.config import Config
from resqd.config.settings import Policy
from resqd.errors import InvalidPayload, UnknownJob
from resqd.model.job import Job
from resqd.wire.payload import parse, read_job
from resqd.wire.records import UNREADABLE
from resqd.worker.loading.catalog import Catalog, Handler


class Plan:
    __slots__ = ("function", "layers", "loop_layers", "needs_thread", "policy", "shape", "timeout")

    def __init__(
        self,
        function: Callable[..., Any],
        policy: Policy,
        shape: CallShape | None = None,
        is_async: bool = False,
    ) -> None:
        self.function, self.policy, self.timeout = function, policy, policy.timeout
        self.shape = shape if shape and shape.needs_unpacking else None
        # Each middleware, and whether it has the form with `yield`. For an async job, those of that form
        # that are nearest to it run on the event loop with it.
        layers = [(layer, inspect.isgeneratorfunction(layer)) for layer in Declared.middleware]
        on_loop: list[Callable[..., Any]] = []
        while is_async and layers and layers[-1][1]:
            on_loop.insert(0, layers.pop()[0])
        self.layers, self.loop_layers = layers, on_loop if is_async else None
        self.needs_thread = bool(layers) or not is_async

    @classmethod
    def of(cls, handler: Handler, policy: Policy) -> "Plan":
        return cls(handler.function, policy, handler.shape, handler.is_async)

    @classmethod
    def failing(cls, error: Exception, policy: Policy) -> "Plan":
        def fail(*_args: object, **_kwargs: object) -> NoReturn:
            raise error

        return cls(fail, policy)


class QueuePlans(dict[str, Plan]):
    """By job name. A name is only ever looked up here, never imported."""

    def __init__(self, queue: str, catalog: Catalog, config: Config) -> None:
        self._queue, self._catalog, self._config = queue, catalog, config

    def read(self, payload: bytes, fallback_id: str) -> tuple[Job, Plan]:
        try:
            job = read_job(parse(payload), self._queue, fallback_id, True)
        except InvalidPayload as error:
            return Job(UNREADABLE, [], self._queue, fallback_id), Plan.failing(error, Policy())
        return job, self[job.name]

    def __missing__(self, name: str) -> Plan:
        if handler := self._catalog.handlers.get(name):
            self[name] = Plan.of(handler, self._config.policy(name, self._queue, handler.policy))
            return self[name]
        # Not kept, or payloads could fill the memory with names.
        policy = self._config.policy(name, self._queue, Policy())
        return Plan.failing(UnknownJob(f"no job is named {name}"), policy)


class Plans:
    def __init__(self, catalog: Catalog, config: Config) -> None:
        self._catalog, self._config = catalog, config
        self._by_queue: dict[str, QueuePlans] = {}
        self._middleware = len(Declared.middleware)
        for name, handler in catalog.handlers.items():  # Before the fork, so that workers share them.
            self.for_queue(handler.delivery.queue)[name]

    def for_queue(self, queue: str) -> QueuePlans:
        if self._middleware != len(Declared.middleware):  # A start hook or a late import has added some.
            self._middleware, self._by_queue = len(Declared.middleware), {}
        if queue not in self._by_queue:
            self._by_queue[queue] = QueuePlans(queue, self._catalog, self._config)
        return self._by_queue[queue]
