"""Tells from its source whether a decorator leaves a function's arguments alone."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType


def passes_arguments_on(function: Callable[..., object]) -> bool:
    """True only if it is certain that each `functools.wraps` layer hands over just what it was given."""
    layer: object = getattr(function, "__func__", function)
    while (wrapped := getattr(layer, "__wrapped__", None)) is not None:
        if not isinstance(layer, staticmethod) and not _passes_to(layer, wrapped):
            return False
        layer = wrapped
    return True


def _passes_to(wrapper: object, wrapped: object) -> bool:
    if type(wrapper) is FunctionType:
        for name, cell in zip(wrapper.__code__.co_freevars, wrapper.__closure__ or (), strict=True):
            with suppress(ValueError):  # The cell is empty.
                if cell.cell_contents is wrapped:
                    return _only_forwards(wrapper.__code__, name)
    return False


@cache
def _only_forwards(code: CodeType, callee: str) -> bool:
    """Whether the code uses `callee` and its own parameters only as in `callee(*args, **kwargs)`."""
    try:
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(code))).body
    except (OSError, SyntaxError, ValueError):
        return False
    if not isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    parameters = [node for node in ast.walk(definition.args) if isinstance(node, ast.arg)]
    for parameter in parameters:
        parameter.annotation = None
    forwarding = f"{callee}({ast.unparse(definition.args)})"
    names = {callee, *(parameter.arg for parameter in parameters)}
    nodes = [node for statement in definition.body for node in ast.walk(statement)]
    # `callee.__name__`, as in a log line, does no harm.
    harmless = [node for node in nodes if isinstance(node, ast.Attribute) and node.attr.endswith("name__")]
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node) == forwarding]
    allowed = {inner for node in [*calls, *harmless] for inner in ast.walk(node)}
    return bool(calls) and all(
        node in allowed for node in nodes if isinstance(node, ast.Name) and node.id in names
    )
