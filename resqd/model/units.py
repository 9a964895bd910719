"""Durations, sizes and rates as people type them. A bad one raises ValueError("expected ...")."""

import math
import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

Duration = float | str | timedelta

_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"
_SECONDS = {
    name: seconds
    for names, seconds in {
        "ms msec msecs millisecond milliseconds": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86400,
        "w week weeks": 7 * 86400,
    }.items()
    for name in names.split()
}
_LONGEST = 100 * 365 * 86400


class AmbiguousUnit(ValueError):
    pass


class Rate(NamedTuple):
    jobs: int
    seconds: float


def duration(value: object) -> float:
    """Seconds, from a number, a timedelta, or text such as "1h30m"."""
    seconds = math.nan
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str):
        text = _lower(value)
        if re.fullmatch(_NUMBER, text):
            seconds = float(text)
        elif re.fullmatch(rf"(?:{_NUMBER}\s*[a-z]+\s*)+", text):
            parts = re.findall(rf"{_NUMBER}\s*([a-z]+)", text)
            seconds = sum(float(number) * _SECONDS.get(unit, math.nan) for number, unit in parts)
    if not 0 <= seconds <= _LONGEST:
        raise ValueError('expected a duration: seconds as a number, or text such as "90s" or "1h30m"')
    return float(seconds)


def delay(value: object) -> float:
    """Like `duration`, but one below zero is zero: the time that it was computed for has passed."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, str) and value.strip().startswith("-"):
        value = -duration(value.strip()[1:])
    return 0.0 if isinstance(value, int | float) and -math.inf < value < 0 else duration(value)


def moment(text: str) -> datetime | float:
    try:
        return (
            float(text)
            if text.replace(".", "", 1).isdigit() and len(text) > 8
            else datetime.fromisoformat(text)
        )
    except ValueError:
        raise ValueError('expected a time with its zone, such as "2027-03-01T09:00+01:00"') from None


def past_time(text: str) -> float:
    """Seconds since 1970, from how long ago it was, or from a time that is local unless it has a zone."""
    with suppress(ValueError):
        return time.time() - duration(text) if not re.fullmatch(r"\d{9,}(\.\d+)?", text) else float(text)
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise ValueError('expected a duration such as "2h", or a time such as "2027-03-01T09:00Z"') from None


def size(value: object) -> int:
    """Bytes, from text such as "512MB". A kilobyte is 1,024 bytes, as in systemd."""
    match = re.fullmatch(rf"{_NUMBER}\s*([kmgt])(?:i?b)?", str(value).strip().lower())
    if not match or not 0 < float(match[1]) < 2**40:
        raise ValueError('expected a size with its unit, such as "512MB" or "2GB"')
    return int(float(match[1]) * 1024 ** ("kmgt".index(match[2]) + 1))


def rate(value: object) -> Rate:
    """A number of jobs in a span of time, from text such as "100/m" or "5 per 10s"."""
    if match := re.fullmatch(r"(\d+)\s*(?:/|per)\s*(.+)", _lower(str(value))):
        jobs, span = int(match[1]), match[2]
        try:
            if jobs and (seconds := _SECONDS.get(span) or duration(span)):
                return Rate(jobs, seconds)
        except ValueError:
            pass
    raise ValueError('expected a rate such as "100/m" or "5/10s"')


def format_duration(seconds: float) -> str:
    """The two largest units of a duration: "250ms", "1.5s", "1h30m"."""
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    rest = round(seconds)
    parts: list[str] = []
    for unit in "dhms":
        count, rest = divmod(rest, int(_SECONDS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2])


def _lower(text: str) -> str:
    # To resque-scheduler, and to systemd, a capital M is a month.
    if re.search(r"(?<![A-Za-z])M(?![A-Za-z])", text):
        raise AmbiguousUnit('"M" is ambiguous: expected "m" for minutes, or days (or cron) for months')
    return text.strip().lower()
