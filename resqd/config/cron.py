"""Cron expressions, with the meaning that Debian's crontab(5) gives them."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_LAST = -1
_LONGEST_WAIT = 41 * 366  # In days. A 29 February can take forty years to fall on the same weekday again.


class _Field(NamedTuple):
    name: str
    least: int
    most: int
    words: tuple[str, ...] = ()  # The names of the values, from `least` up.

    def values(self, term: str) -> list[int]:
        """The values of one item in a list, such as `5`, `mon-fri` or `*/10`."""
        if not (match := re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/0*([1-9]\d{0,3}))?", term, re.ASCII)):
            raise self._error(term)
        first, last, step = match.groups()
        start = self.number(first) if first else self.least
        if last:
            end = self.number(last)
        elif first and not step:
            end = start
        else:
            # An open range of weekdays ends on Saturday, since Sunday has had its turn as 0.
            end = max(start, 6) if self is _WEEKDAY else self.most
        if start <= end:
            return list(range(start, end + 1, int(step or 1)))
        if step:
            raise ValueError(f"expected the {self.name} range {term} to run upwards, since it has a step")
        return [*range(start, self.most + 1), *range(self.least, end + 1)]

    def number(self, word: str) -> int:
        if word in self.words:
            return self.least + self.words.index(word)
        if not re.fullmatch(r"[0-9]{1,4}", word) or not self.least <= int(word) <= self.most:
            raise self._error(word)
        return int(word)

    def _error(self, found: str) -> ValueError:
        names = f" or {self.words[0]} to {self.words[-1]}" if self.words else ""
        return ValueError(
            f"expected the {self.name} as {self.least} to {self.most}{names} where it has {found!r}"
        )


_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day of the month", 1, 31)
_MONTH = _Field("month", 1, 12, tuple(re.findall("...", "janfebmaraprmayjunjulaugsepoctnovdec")))
_WEEKDAY = _Field("weekday", 0, 7, ("sun", "mon", "tue", "wed", "thu", "fri", "sat"))


class Cron:
    """Knows nothing of time zones. A bad expression raises ValueError("expected ...")."""

    def __init__(self, expression: str) -> None:
        expression = expression.strip().lower()
        fields = _NICKNAMES.get(expression, expression).split()
        if len(fields) != 5:
            raise ValueError('expected five cron fields such as "30 2 * * *", or a name such as "@daily"')
        minutes, hours, days, months, weekdays = ("*" if field == "?" else field for field in fields)
        self._minutes, self._hours = _expand(_MINUTE, minutes), _expand(_HOUR, hours)
        self._months = _expand(_MONTH, months)
        self._days = {day for term in days.split(",") for day in _days(term)}
        self._weekdays = {pair for term in weekdays.split(",") for pair in _weekdays(term)}
        # Cron looks only at a field's first character for both of these, so `*/2` counts as a star.
        self._needs_both_days = days.startswith("*") or weekdays.startswith("*")
        self.is_frequent = minutes.startswith("*") or hours.startswith("*")
        if not any(self.times(datetime.fromisoformat("2000-01-01"))):
            raise ValueError("expected five cron fields that name a date that exists")

    def times(self, after: datetime) -> Iterator[datetime]:
        """The matching wall-clock times later than `after`, in order."""
        for offset in range(_LONGEST_WAIT):
            if self._matches(day := after.date() + timedelta(offset)):
                for hour in self._hours:
                    for minute in self._minutes:
                        if (found := datetime.combine(day, time(hour, minute))) > after:
                            yield found

    def _matches(self, day: date) -> bool:
        if day.month not in self._months:
            return False
        days_left, weekday = monthrange(day.year, day.month)[1] - day.day, day.isoweekday() % 7
        weeks = [None, (day.day + 6) // 7, *([_LAST] if days_left < 7 else [])]
        by_date = day.day in self._days or (not days_left and _LAST in self._days)
        by_weekday = any((weekday, week) in self._weekdays for week in weeks)
        return (by_date and by_weekday) if self._needs_both_days else (by_date or by_weekday)


def _expand(field: _Field, text: str) -> list[int]:
    return sorted({value for term in text.split(",") for value in field.values(term)})


def _days(term: str) -> list[int]:
    return [_LAST] if term == "l" else _DAY.values(term)


def _weekdays(term: str) -> list[tuple[int, int | None]]:
    """Each weekday, with the week of the month that it is limited to, if any."""
    week = None
    if nth := re.fullmatch(r"(.+)#([1-5])", term):
        term, week = nth[1], int(nth[2])
    elif last := re.fullmatch(r"l(\d)|(\d)l", term):
        term, week = last[1] or last[2], _LAST
    return [(weekday % 7, week) for weekday in _WEEKDAY.values(term)]
