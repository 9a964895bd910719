"""All that job code has declared in this process, and where."""

import inspect
import sys
from collections.abc import Callable, Iterator
from traceback import walk_stack
from typing import Any, NamedTuple

from resqd.model.job import Job

Middleware = Callable[[Job], Iterator[Any]] | Callable[[Job, Callable[[], Any]], object]
FailureHook = Callable[[Job, BaseException, bool], object]
WorkerHook = Callable[[], object]


class Site(NamedTuple):
    module: str
    file: str
    line: int


class Declaration(NamedTuple):
    """A job, a middleware or a hook, and where it was declared."""

    value: Callable[..., object]
    sites: list[Site]  # The calls that led to it, from the innermost out to the top level of a module.
    importers: list[str]  # That module, and those that were importing it.


class Declared:
    """Each list is in the order of declaration."""

    everything: list[Declaration] = []  # noqa: RUF012
    jobs: list[Any] = []  # noqa: RUF012
    middleware: list[Callable[..., Any]] = []  # noqa: RUF012
    on_failure: list[FailureHook] = []  # noqa: RUF012
    on_worker_start: list[WorkerHook] = []  # noqa: RUF012
    on_worker_stop: list[WorkerHook] = []  # noqa: RUF012


def declare(value: Callable[..., object]) -> Declaration:
    declaration = Declaration(value, [], [])
    for frame, line in walk_stack(inspect.currentframe()):
        module = frame.f_globals.get("__name__", "")
        if not module.startswith("resqd.api.") and not declaration.importers:
            declaration.sites.append(Site(module, frame.f_code.co_filename, line))
        if frame.f_code.co_name == "<module>" and module in sys.modules:
            declaration.importers.append(module)
    Declared.everything.append(declaration)
    return declaration
