"""Chooses among stored jobs."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from resqd.admin.entries import Entry, Failure, digest
from resqd.model import units


@dataclass(frozen=True, kw_only=True)
class Filter:
    """A job must meet every condition that is given, so `Filter()` matches all."""

    ref: str | None = None  # The one entry that was listed with this.
    id: str | None = None
    job: str | None = None
    queue: str | None = None
    search: str | None = None  # Text anywhere in what is stored, in any case.
    # Only failures can meet these.
    exception: str | None = None
    error: str | None = None  # Text in "exception: message", in any case.
    since: float | None = None  # Seconds since 1970.

    @classmethod
    def parse(cls, given: Mapping[str, str | None]) -> "Filter":
        """From a command's options or a page's address. Raises ValueError for a bad `since`."""
        conditions: dict[str, Any] = {one.name: given.get(one.name) for one in fields(cls)}
        if (since := conditions["since"]) is not None:
            conditions["since"] = units.past_time(since)
        return cls(**conditions)

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    @property
    def position(self) -> int | None:
        """Where the ref's entry was when it was listed: a failure's index, or a delayed job's second."""
        match = re.match(r"(\d{1,18})-", self.ref or "")
        return int(match[1]) if match else None

    def matches(self, entry: Entry) -> bool:
        """Apart from `ref` and `search`, which go by the stored bytes."""
        if not (
            self.job in (None, entry.job)
            and self.queue in (None, entry.queue)
            and self.id in (None, entry.id)
        ):
            return False
        if not isinstance(entry, Failure):
            return self.exception is None and self.error is None and self.since is None
        return (
            self.exception in (None, entry.exception)
            and (self.error is None or self.error.lower() in f"{entry.exception}: {entry.error}".lower())
            and (self.since is None or (entry.failed_at or 0) >= self.since)
        )

    def screen(self) -> Callable[[bytes], bool]:
        """A test of stored bytes, which spares most entries that cannot match from being parsed."""
        wanted = self.ref and self.ref.rpartition("-")[2]
        # Only ASCII letters and digits are looked for, since producers escape the rest in different ways.
        words = re.findall(
            r"(?a)\w+", " ".join(filter(None, [self.id, self.job, self.exception, self.error]))
        )
        word = max(words, key=len, default="").lower().encode()
        spellings = _spellings(self.search) if self.search else None

        def passes(entry: bytes) -> bool:
            if wanted is not None and digest(entry) != wanted:
                return False
            lowered = entry.lower()
            return word in lowered and (spellings is None or any(map(lowered.__contains__, spellings)))

        return passes if wanted is not None or word or spellings else lambda _: True

    @property
    def needs_parsing(self) -> bool:
        return bool(replace(self, ref=None, search=None))


ALL = Filter()


def _spellings(text: str) -> set[bytes]:
    """As typed, and as Ruby, Python and PHP put it into JSON."""
    escaped = json.dumps(text)[1:-1]
    forms = text, json.dumps(text, ensure_ascii=False)[1:-1], escaped, escaped.replace("/", "\\/")
    return {form.encode(errors="backslashreplace").lower() for form in forms}
