"""The names in `retry_on`: which exceptions they stand for, and which of them stand for none."""

import builtins
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from resqd.errors import error_name
from resqd.worker.loading.sources import Sources


def is_named(error: BaseException, names: Collection[str]) -> bool:
    kinds = type(error).__mro__
    own_names = {name for kind in kinds for name in _names_of(kind)}
    return any(name in own_names or _look_up(name) in kinds for name in names)


def unknown_names(names: Collection[str], job_modules: Collection[str], path: list[str]) -> list[str]:
    """A job may import a module only when it runs, so what is not loaded is looked for in source files."""
    if not (missing := _not_loaded(names)):
        return []
    own = Sources(path)
    imported = own.all_imports(job_modules)
    prefixes = {name[: dot.start()] for name in missing for dot in re.finditer(r"\.", name)}
    for module in imported | prefixes:
        # Much of the standard library is in C, where there is no source to read.
        if module.partition(".")[0] in sys.stdlib_module_names:
            with suppress(Exception):
                import_module(module)
    packages = {module.partition(".")[0] for module in [*imported, *job_modules]}
    return sorted(name for name in _not_loaded(missing) if not _is_in_source(name, packages, own))


def _names_of(kind: type) -> list[str]:
    """requests.exceptions.Timeout also answers to requests.Timeout, and to Timeout."""
    package = kind.__module__.partition(".")[0]
    return [error_name(kind), f"{package}.{kind.__qualname__}", kind.__qualname__]


def _look_up(name: str) -> object:
    """What the name means in code, which finds aliases such as IOError and socket.timeout."""
    first, *rest = name.split(".")
    found = sys.modules.get(first) if rest else getattr(builtins, first, None)
    with suppress(Exception):  # A module's __getattr__ may raise anything.
        for part in rest:
            found = getattr(found, part)
        return found
    return None


def _not_loaded(names: Collection[str]) -> set[str]:
    if not names:
        return set()
    kinds = list(_subclasses(BaseException))
    known = {name for kind in kinds for name in _names_of(kind)}
    return {name for name in names if name not in known and _look_up(name) not in kinds}


def _subclasses(kind: type[BaseException]) -> Iterator[type]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _subclasses(subclass)


def _is_in_source(name: str, packages: set[str], own: Sources) -> bool:
    parts = name.split(".")
    if not all(part.isidentifier() for part in parts) or _look_up(name) is not None:
        return False
    word = parts[-1].encode()
    for package in ({parts[0]} if parts[1:] else packages) - {"resqd", *sys.stdlib_module_names}:
        # The misspelt name may itself be in the job's file. A library may take its classes from C.
        pattern = re.compile(rb"class\s+%s\b" % word if own.read(package) else rb"\b%s\b" % word)
        for file in _files(package):
            with suppress(OSError):
                if word in (content := file.read_bytes()) and pattern.search(content):
                    return True
    return False


def _files(package: str) -> Iterator[Path]:
    with suppress(ValueError):  # A module that was made at run time has no spec.
        if spec := find_spec(package):
            if spec.has_location and spec.origin:
                yield Path(spec.origin)
            for folder in spec.submodule_search_locations or ():
                yield from (file for file in Path(folder).rglob("*.py*") if file.suffix in (".py", ".pyi"))
