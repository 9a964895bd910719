"""Which queues a pool's patterns stand for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase, translate
from typing import TypeVar

T = TypeVar("T")

DEFAULT_QUEUE = "default"


def base_name(stored: str, priority_suffix: str) -> str:
    return stored.removesuffix(priority_suffix) or stored


def is_glob(pattern: str) -> bool:
    return bool(re.search(r"[*?[]", pattern))


def matching(by_pattern: Mapping[str, T], queue: str) -> list[T]:
    """The values that apply to a queue, the weakest first: those of globs in order, then its own."""
    globs = [pattern for pattern in by_pattern if pattern != queue and fnmatchcase(queue, pattern)]
    return [by_pattern[pattern] for pattern in (*globs, queue) if pattern in by_pattern]


class QueueSelector:
    """Expands patterns such as ["high", "*", "low", "!slow"] against the queues that exist."""

    def __init__(self, patterns: Sequence[str], priority_suffix: str = "") -> None:
        self._suffix = priority_suffix
        self._wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
        self._excluded = [_compile(pattern[1:]) for pattern in patterns if pattern.startswith("!")]
        self._globs = {pattern: _compile(pattern) for pattern in self._wanted if is_glob(pattern)}
        self.named = frozenset(self._wanted) - self._globs.keys()

    @property
    def has_globs(self) -> bool:
        return bool(self._globs)

    def select(self, existing: Iterable[str]) -> list[str]:
        """The queues to serve, in order. A name stands for its priority queue too."""
        existing = sorted(existing) if self._globs else []
        chosen: dict[str, None] = {}
        for pattern in self._wanted:
            if pattern in self.named:
                chosen[pattern] = None
                continue
            matches = self._globs[pattern].match
            for stored in existing:
                name = base_name(stored, self._suffix)
                # A queue that is listed by name keeps that position, even after a glob.
                if name not in self.named and stored not in self.named:
                    if matches(name):
                        chosen[name] = None
                    elif matches(stored):
                        chosen[stored] = None
        return [name for name in chosen if not self._is_excluded(name)]

    def _is_excluded(self, name: str) -> bool:
        return any(glob.match(name) or glob.match(base_name(name, self._suffix)) for glob in self._excluded)


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(translate(pattern))
