"""Guards that hold for every way of naming job code: the right file is imported, once, and has jobs."""

import inspect
import os
import sys
from collections.abc import Collection
from importlib.machinery import PathFinder
from importlib.util import find_spec
from types import FunctionType, ModuleType

from resqd.errors import ConfigError


def refuse_shadowed(name: str, path: list[str]) -> None:
    """`name` is a module, or a function in one. Nothing is imported."""
    package = name.partition(":")[0].partition(".")[0]
    if (meant := PathFinder.find_spec(package, path)) and meant.origin:
        refuse_other_file(package, meant.origin)


def refuse_other_file(module: str, file: str) -> None:
    spec = find_spec(module)
    found = spec.origin if spec and spec.has_location else None
    if not found or not os.path.samefile(found, file):
        raise ConfigError(
            f"{file} cannot be imported, because {found or 'a built-in module'} has its name; rename it"
        )


def refuse_loaded_twice(declaring: Collection[str]) -> None:
    """Each copy would declare the jobs and hooks again, and have globals of its own."""
    first_names: dict[tuple[int, int], str] = {}
    for name, module in list(sys.modules.items()):
        file = inspect.getattr_static(module, "__file__", None)
        if isinstance(file, str) and os.path.exists(file):
            status = os.stat(file)
            first = first_names.setdefault((status.st_dev, status.st_ino), name)
            if sys.modules[first] is not module and (name in declaring or first in declaring):
                raise ConfigError(
                    f"{file} is imported twice, as {first} and as {name}; "
                    "use one name in path, modules, handler and your imports"
                )


def refuse_without_jobs(name: str, declaring: Collection[str]) -> None:
    """A listed module must have a job or a hook, or import a module that has."""
    module = sys.modules[name]
    reached = {name}
    for value in list(vars(module).values()):
        if type(value) is ModuleType:
            reached.add(value.__name__)
        elif issubclass(type(value), FunctionType | type):  # isinstance would make lazy proxies load.
            reached.add(value.__module__)
        else:
            reached.add(inspect.getattr_static(value, "__module__", name))
    prefixes = tuple(f"{one}." for one in reached)
    if not any(f"{one}.".startswith(prefixes) for one in declaring):
        where = getattr(module, "__file__", None) or "which has no file"
        advice = "list the modules inside it" if hasattr(module, "__path__") else "take it out of modules"
        raise ConfigError(f"no job was found in the module {name} ({where}), and no hook; {advice}")
