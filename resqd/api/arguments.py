"""Maps Python calls to a payload's positional arguments, and back."""

import inspect
import json
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, Signature
from typing import Any, Self

from resqd.api.wrappers import passes_arguments_on
from resqd.model.metadata import FILLER, KEYWORDS

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # Evaluating the annotations would fail on a name that is imported only for type checkers.
    _read_signature = partial(inspect.signature, annotation_format=Format.STRING)
else:
    _read_signature = partial(inspect.signature)

_VARIADIC = {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}
_KIND: Any = type(Parameter.KEYWORD_ONLY)  # The enum has no public name.
_PHP_NO_ARGUMENTS: list[object] = [[None], [[]], [{}]]


@dataclass(frozen=True)
class Named:
    """A payload's arguments, and how the caller passed each; see `Metadata.names`."""

    args: Sequence[object]
    names: Sequence[str | None]


Call = Sequence[object] | Named  # Without names, all were passed by position.


def bind_by_name(args: list[Any], names: Sequence[str | None]) -> tuple[list[Any], dict[str, Any]]:
    """The call as it was made, whatever the function's signature is now."""
    if len(args) != len(names):
        raise TypeError(f"the job has {len(args)} arguments, but was enqueued with {len(names)}")
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    for name, value in zip(names, args, strict=True):
        if name is None:
            positional.append(value)
        elif name != FILLER:
            keywords |= value if name == KEYWORDS else {name: value}
    return positional, keywords


class CallShape:
    """Keyword-only parameters travel as one trailing object, as Ruby writes them. All else is positional.

    Without names, as from Ruby, a trailing object is read as keywords if its keys all name keyword-only
    parameters, or if no positional parameter is left to take it.

    Under a decorator that may add arguments or remove some, `signature` is only a guide, and just the
    `wrapper`'s own is enforced.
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
        if _outlines(outer) == _outlines(inner) or all(
            one.kind not in _VARIADIC for one in outer.parameters.values()
        ):
            return cls(outer)
        return cls(inner, None if passes_arguments_on(function) else outer)

    def describe(self) -> list[Any]:
        """As JSON, for a process that has not imported the function."""
        return [
            [[*_outline(one), _canonical(one.default)] for one in signature.parameters.values()]
            for signature in (self._signature, self._wrapper)
            if signature
        ]

    @classmethod
    def from_description(cls, description: list[Any]) -> Self:
        def parameter(name: str, kind: int, is_required: bool, default: str | None) -> Parameter:
            value = Parameter.empty if is_required else json.loads(default) if default else object()
            return Parameter(name, _KIND(kind), default=value)

        return cls(*(Signature([parameter(*one) for one in outline]) for outline in description))

    def check(self, args: list[Any]) -> None:
        """Raises TypeError if a payload with these arguments cannot be run."""
        args, kwargs = self.unpack(args)
        (self._wrapper or self._signature).bind(*args, **kwargs)

    def pack(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Call:
        """Raises TypeError where the call itself would."""
        if self._wrapper is None:
            return self._pack(args, kwargs)
        self._wrapper.bind(*args, **kwargs)
        with suppress(TypeError):
            call = self._pack(args, kwargs)
            if not isinstance(call, Named) or all(map(_canonical, _fillers(call))):
                return call
        # The call fits only the wrapper, or skips a parameter whose default is not JSON.
        if kwargs or self._ends_in_keywords(args):
            return Named([*args, dict(kwargs)], [*[None] * len(args), KEYWORDS])
        return args

    def unpack(self, args: list[Any]) -> tuple[list[Any], dict[str, Any]]:
        """The call that arguments without names stand for."""
        if not self._most and args in _PHP_NO_ARGUMENTS:  # php-resque always sends exactly one argument.
            return [], {}
        return (args[:-1], args[-1]) if self._ends_in_keywords(args) else (args, {})

    def simplest(self, call: Call) -> Call:
        """One spelling for all calls that are equal: by position, and without what equals its default."""
        if self._wrapper:
            return call  # Nobody can tell which parameter a position stands for.
        if isinstance(call, Named):
            args, kwargs = bind_by_name(list(call.args), call.names)
        else:
            args, kwargs = self.unpack(list(call))
        try:
            given = self._signature.bind(*args, **kwargs).arguments
        except TypeError:
            return call
        defaults = {name: _canonical(one.default) for name, one in self._signature.parameters.items()}
        positional = [given.get(one.name, one.default) for one in self._positional]
        while len(args) <= len(self._positional) and positional:
            if _canonical(positional[-1]) != defaults[self._positional[len(positional) - 1].name]:
                break
            positional.pop()
        keywords = {
            name: value
            for name, value in kwargs.items()
            if name not in self._named and (name not in self._keywords or _canonical(value) != defaults[name])
        }
        return self._pack([*positional, *args[len(self._positional) :]], keywords)

    def _pack(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Call:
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
        by_name = self._positional[len(args) : count]
        packed = [*args, *(given.get(one.name, one.default) for one in by_name)]
        names = [*[None] * len(args), *(one.name if one.name in given else FILLER for one in by_name)]
        if keywords or self._ends_in_keywords(packed):
            return Named([*packed, keywords], [*names, KEYWORDS])
        return Named(packed, names) if by_name else packed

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


def is_async(function: object) -> bool:
    return any(inspect.iscoroutinefunction(one) for one in (function, type(function).__call__))


def is_generator(function: object) -> bool:
    """Whether a call only makes a generator, and so runs none of the function's code."""
    return any(
        inspect.isgeneratorfunction(one) or inspect.isasyncgenfunction(one)
        for one in (function, type(function).__call__)
    )


def canonical_json(value: object) -> str:
    """The same text for equal values, whatever the order of their keys, and for 7 and 7.0."""
    text = json.dumps(value, sort_keys=True)
    if ".0" in text:
        text = json.dumps(json.loads(text, parse_float=_plainest_number))
    return text


def _fillers(call: Named) -> list[object]:
    return [value for name, value in zip(call.names, call.args, strict=True) if name == FILLER]


def _plainest_number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def _canonical(value: object) -> str | None:
    with suppress(TypeError, ValueError, RecursionError):
        return canonical_json(value)
    return None


def _outline(parameter: Parameter) -> tuple[str, int, bool]:
    return parameter.name, int(parameter.kind), parameter.default is parameter.empty


def _outlines(signature: Signature) -> list[tuple[str, int, bool]]:
    return list(map(_outline, signature.parameters.values()))
