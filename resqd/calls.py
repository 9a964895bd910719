"""Maps Python calls to a payload's positional arguments, and back."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any


class CallShape:
    """Keyword-only parameters travel as one trailing object, as Ruby writes them. All else is positional.

    A trailing object is read as keywords if its keys all name keyword-only parameters, or if no
    positional parameter is left to take it.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        try:
            self._signature = inspect.signature(function)
        except ValueError:  # Some builtins have none.
            self._signature = inspect.signature(lambda *args: None)
        parameters = self._signature.parameters.values()
        kinds = {parameter.kind for parameter in parameters}
        self._positional = [one for one in parameters if one.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        self._least = sum(one.default is Parameter.empty for one in self._positional)
        self._most = math.inf if Parameter.VAR_POSITIONAL in kinds else len(self._positional)
        self._keywords = {one.name for one in parameters if one.kind is Parameter.KEYWORD_ONLY}
        self.takes_keywords = bool(self._keywords) or Parameter.VAR_KEYWORD in kinds

    def pack(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Sequence[object]:
        """Raises TypeError where the call itself would."""
        if not kwargs and not self.takes_keywords and self._least <= len(args) <= self._most:
            return args
        given = self._signature.bind(*args, **kwargs).arguments
        named = {one.name for one in self._positional if one.kind is Parameter.POSITIONAL_OR_KEYWORD}
        keywords = {name: value for name, value in kwargs.items() if name not in named}
        # A default must be spelled out wherever something has to come after it.
        count = max((i for i, one in enumerate(self._positional, 1) if one.name in given), default=0)
        if undeclared := keywords.keys() - self._keywords:
            if self._most == math.inf:
                raise TypeError(f"the keyword {min(undeclared)!r} would arrive in *args; declare it")
            count = len(self._positional)
        packed = [given.get(one.name, one.default) for one in self._positional[:count]]
        packed += args[len(self._positional) :]
        return [*packed, keywords] if keywords or self._ends_in_keywords(packed) else packed

    def unpack(self, args: list[Any]) -> tuple[list[Any], dict[str, Any]]:
        return (args[:-1], args[-1]) if self._ends_in_keywords(args) else (args, {})

    def _ends_in_keywords(self, args: Sequence[object]) -> bool:
        if not self.takes_keywords or len(args) <= self._least or not isinstance(last := args[-1], dict):
            return False
        if len(args) > self._most:
            return True
        # An empty one is there only to keep the object before it positional.
        return last.keys() <= self._keywords if last else self._ends_in_keywords(args[:-1])
