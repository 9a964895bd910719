"""Refuses a decorator above `@resqd.job` or a hook's. resqd calls what it was given, and would skip it."""

import ast
import gc
import inspect
import linecache
import sys
from collections.abc import Iterator
from functools import cache
from types import ModuleType

from resqd.api.declared import Declaration, Declared
from resqd.api.definitions import JobDefinition
from resqd.errors import ConfigError

_DEEPEST_WRAPPING = 9  # References to follow. A closure takes three for each decorator.


def refuse_skipped_decorators() -> None:
    declaring = {(site.file, site.line) for one in Declared.everything for site in one.sites}
    try:
        for declaration in Declared.everything:
            _check(declaration, declaring)
    finally:
        _decorated_functions.cache_clear()


def _check(declaration: Declaration, declaring: set[tuple[str, int]]) -> None:
    function = _function_of(declaration.value)
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", "")
    if _function_of(_look_up(module, name)) is function:
        return
    above: list[ast.expr] = []
    for site in declaration.sites:
        if found := _decorated_functions(site.file).get(site.line):
            # Further out, a decorator may be declaring some other function than the one it decorates.
            if site is declaration.sites[0] or found[0] == name:
                module, (name, above) = site.module, found
                above = [one for one in above if (site.file, one.lineno) not in declaring]
            break
    bound = _look_up(module, name)
    if _function_of(bound) is function:
        return
    skipped = [text for one in above if (text := ast.unparse(one)) != "staticmethod"]
    if skipped or (callable(bound) and _holds(bound, declaration.value)):
        what = f"@{skipped[-1]}" if skipped else "a wrapper"
        raise ConfigError(
            f"{module}:{name} has {what} around resqd's decorator, where a worker would skip it; "
            "make resqd's decorator the outermost"
        )


def _function_of(value: object) -> object:
    while type(value) is staticmethod or type(value) is JobDefinition:
        value = value.__wrapped__  # type: ignore[union-attr]
    return value


def _look_up(module: str, qualified_name: str) -> object:
    found: object = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = inspect.getattr_static(found, part, None)
    return found


@cache
def _decorated_functions(file: str) -> dict[int, tuple[str, list[ast.expr]]]:
    """For each line that has a decorator, the function's qualified name and the decorators above it."""

    def walk(node: ast.AST, prefix: str) -> Iterator[tuple[int, tuple[str, list[ast.expr]]]]:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            for index, decorator in enumerate(node.decorator_list):
                yield decorator.lineno, (prefix + node.name, node.decorator_list[:index])
            prefix += f"{node.name}.<locals>."
        elif isinstance(node, ast.ClassDef):
            prefix += f"{node.name}."
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from walk(child, prefix)

    return dict(walk(ast.parse("".join(linecache.getlines(file))), ""))


def _holds(wrapper: object, wrapped: object) -> bool:
    """Whether a closure or an attribute leads from one to the other. A global name does not count."""
    level = {id(wrapper): wrapper}
    for _ in range(_DEEPEST_WRAPPING):
        level = {id(one): one for one in gc.get_referents(*level.values()) if not _is_namespace(one)}
        if id(wrapped) in level:
            return True
    return False


def _is_namespace(value: object) -> bool:
    return issubclass(type(value), type | ModuleType) or (type(value) is dict and "__spec__" in value)
