"""Maps Python calls to a payload's positional arguments, and back."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from inspect import Parameter, Signature
from typing import Any, Self

from resqd.api.wrappers import passes_arguments_on

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # Evaluating the annotations would fail on a name that is imported only for type checkers.
    _read_signature = partial(inspect.signature, annotation_format=Format.STRING)
else:
    _read_signature = partial(inspect.signature)

_KEYWORDS = "resqd_keywords"
_VARIADIC = {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}
_KIND: Any = type(Parameter.KEYWORD_ONLY)  # The enum has no public name.
_PHP_NO_ARGUMENTS: list[object] = [[None], [[]], [{}]]


class CallShape:
    """Keyword-only parameters travel as one trailing object, as Ruby writes them. All else is positional.

    A trailing object is read as keywords if its keys all name keyword-only parameters, or if no
    positional parameter is left to take it.

    Under a decorator that may add arguments or remove some, `signature` is only a guide, and just the
    `wrapper`'s own is enforced. Keywords whose position is then in doubt travel as a trailing
    `{"resqd_keywords": {...}}`.
    """

    def __init__(self, signature: Signature, wrapper: Signature | None = None) -> None:
        self._signature, self._wrapper = signature, wrapper
        parameters = signature.parameters.values()
        kinds = {parameter.kind for parameter in parameters}
        self._positional = [one for one in parameters if one.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        self._named = {one.name for one in parameters if one.kind is Parameter.POSITIONAL_OR_KEYWORD}
        self._least = sum(one.default is Parameter.empty for one in self._positional)
        self._most = math.inf if Parameter.VAR_POSITIONAL in kinds else len(self._positional)
        self._keywords = {one.name for one in parameters if one.kind is Parameter.KEYWORD_ONLY}
        self._takes_keywords = bool(self._keywords) or Parameter.VAR_KEYWORD in kinds
        self.needs_unpacking = self._takes_keywords or wrapper is not None or not self._most

    @classmethod
    def of(cls, function: Callable[..., object]) -> Self:
        outer, inner = signature_of(function, follow_wrapped=False), signature_of(function)
        if _outline(outer) == _outline(inner) or all(
            one.kind not in _VARIADIC for one in outer.parameters.values()
        ):
            return cls(outer)
        shape = cls(inner, None if passes_arguments_on(function) else outer)
        shape.needs_unpacking = True  # The producer may have had another version of the decorator.
        return shape

    def describe(self) -> list[Any]:
        """As JSON, for a process that has not imported the function."""
        return [_outline(signature) for signature in (self._signature, self._wrapper) if signature]

    @classmethod
    def from_description(cls, description: list[Any]) -> Self:
        def parameter(name: str, kind: int, is_required: bool) -> Parameter:
            return Parameter(name, _KIND(kind), default=Parameter.empty if is_required else None)

        return cls(*(Signature([parameter(*one) for one in outline]) for outline in description))

    def check(self, args: list[Any]) -> None:
        """Raises TypeError if a payload with these arguments cannot be run."""
        args, kwargs = self.unpack(args)
        (self._wrapper or self._signature).bind(*args, **kwargs)

    def pack(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Sequence[object]:
        """Raises TypeError where the call itself would."""
        if self._wrapper is None:
            return self._pack(args, kwargs)
        self._wrapper.bind(*args, **kwargs)
        with suppress(TypeError):
            packed = list(self._pack(args, kwargs))
            # Had a default been filled in, an argument that the decorator adds would shift the rest.
            if len(self.unpack(packed)[0]) == len(args) + len(kwargs.keys() & self._named):
                return packed
        if not kwargs and len(self.unpack(list(args))[0]) == len(args):
            return args
        return [*args, {_KEYWORDS: dict(kwargs)}]

    def unpack(self, args: list[Any]) -> tuple[list[Any], dict[str, Any]]:
        if args and type(last := args[-1]) is dict and last.keys() == {_KEYWORDS}:
            return args[:-1], last[_KEYWORDS]
        if not self._most and args in _PHP_NO_ARGUMENTS:  # php-resque always sends exactly one argument.
            return [], {}
        return (args[:-1], args[-1]) if self._ends_in_keywords(args) else (args, {})

    def _pack(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Sequence[object]:
        if not kwargs and not self._takes_keywords and self._least <= len(args) <= self._most:
            return args
        given = self._signature.bind(*args, **kwargs).arguments
        keywords = {name: value for name, value in kwargs.items() if name not in self._named}
        # A default must be spelled out wherever something has to come after it.
        count = max((i for i, one in enumerate(self._positional, 1) if one.name in given), default=0)
        if undeclared := keywords.keys() - self._keywords:
            if self._most == math.inf:
                raise TypeError(f"the keyword {min(undeclared)!r} would arrive in *args; declare it")
            count = len(self._positional)
        packed = [given.get(one.name, one.default) for one in self._positional[:count]]
        packed += args[len(self._positional) :]
        return [*packed, keywords] if keywords or self._ends_in_keywords(packed) else packed

    def _ends_in_keywords(self, args: Sequence[object]) -> bool:
        if not self._takes_keywords or len(args) <= self._least or not isinstance(last := args[-1], dict):
            return False
        if len(args) > self._most:
            return True
        # An empty one is there only to keep the object before it positional.
        return last.keys() <= self._keywords if last else self._ends_in_keywords(args[:-1])


def signature_of(function: Callable[..., object], follow_wrapped: bool = True) -> Signature:
    try:
        return _read_signature(function, follow_wrapped=follow_wrapped)
    except ValueError:  # Some functions that are written in C have none.
        is_wrapper = hasattr(function, "__wrapped__")
        return _read_signature((lambda *args, **kwargs: None) if is_wrapper else (lambda *args: None))


def needs_instance(function: Callable[..., object]) -> bool:
    """Whether this is an unbound method, which would take a job's first argument for its `self`."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    is_in_class = bool(owner) and not owner.endswith("<locals>")
    return is_in_class and next(iter(signature_of(function).parameters), None) in ("self", "cls")


def is_generator(function: object) -> bool:
    """Whether a call only makes a generator, and so runs none of the function's code."""
    return any(
        inspect.isgeneratorfunction(one) or inspect.isasyncgenfunction(one)
        for one in (function, type(function).__call__)
    )


def _outline(signature: Signature) -> list[tuple[str, int, bool]]:
    return [(one.name, int(one.kind), one.default is one.empty) for one in signature.parameters.values()]
