"""Builds dataclasses from their JSON, which `json.dumps(value, default=vars)` writes."""

from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")


def build(kind: type[T], value: Any) -> T:
    """Another release may have written it, so an unknown field is left out, and a missing one is None."""
    return _build(kind, value)  # type: ignore[no-any-return]


def _build(kind: Any, value: Any) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if origin is UnionType:
        return _build(inner[0], value)
    if origin is list:
        return [_build(inner[0], item) for item in value]
    if origin is dict:
        return {key: _build(inner[1], item) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        wanted = [(name, hint) for name, hint, is_required in _fields(kind) if is_required or name in value]
        return kind(**{name: _build(hint, value.get(name)) for name, hint in wanted})
    return kind(*value) if hasattr(kind, "_fields") else value


@cache
def _fields(kind: Any) -> list[tuple[str, Any, bool]]:
    hints = get_type_hints(kind)
    return [
        (one.name, hints[one.name], one.default is one.default_factory is MISSING) for one in fields(kind)
    ]
