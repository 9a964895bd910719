"""A parser for each kind of value. A bad value raises ValueError("expected ...")."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from resqd.config.cron import Cron
from resqd.model.units import duration

T = TypeVar("T")
Parser = Callable[[Any], T]


def any_text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("expected text in quotes")
    return value.strip()


def text(value: object) -> str:
    if not (found := any_text(value)):
        raise ValueError("expected text that is not empty")
    return found


def path(value: object) -> Path:
    return Path(text(value))


def boolean(value: object) -> bool:
    return choice("true", "false")(value) == "true"


def integer(least: int | None = None, most: int = 2**53) -> Parser[int]:
    def parse(value: object) -> int:
        lowest = -most if least is None else least
        if not re.fullmatch(r"[+-]?\d{1,18}", str(value).strip()) or not lowest <= int(str(value)) <= most:
            upper = " or more" if most == 2**53 else f" to {most}"
            raise ValueError("expected a whole number" + ("" if least is None else f", {least}{upper}"))
        return int(str(value))

    return parse


def choice(*options: str, **aliases: str) -> Parser[str]:
    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if (word := aliases.get(word, word)) not in options:
            raise ValueError("expected one of " + ", ".join(options))
        return word

    return parse


def many(parse: Parser[T]) -> Parser[tuple[T, ...]]:
    """A list, or one item without the brackets."""
    return lambda value: tuple(map(parse, value if isinstance(value, list | tuple) else [value]))


def table(parse: Parser[T]) -> Parser[dict[str, T]]:
    def parse_table(value: object) -> dict[str, T]:
        if not isinstance(value, dict):
            raise ValueError("expected a table such as { name = value }")
        return {name: parse(item) for name, item in value.items()}

    return parse_table


def span(least: float) -> Parser[float]:
    def parse(value: object) -> float:
        if (seconds := duration(value)) < least:
            raise ValueError(f"expected a duration of at least {least:g}s")
        return seconds

    return parse


def timeout(value: object) -> float:
    if value is False or str(value).strip().lower() == "none":
        return math.inf
    if not (seconds := duration(value)):
        raise ValueError('expected a duration above zero, or "none"')
    return seconds


def backoff(value: object) -> float | tuple[float, ...]:
    return many(duration)(value) if isinstance(value, list | tuple) and value else duration(value)


def queue_patterns(value: object) -> tuple[str, ...]:
    # Commas separate names, as in Resque's QUEUES variable.
    patterns = tuple(name.strip() for item in many(text)(value) for name in item.split(",") if name.strip())
    if all(pattern.startswith("!") for pattern in patterns):
        raise ValueError('expected at least one queue to serve, such as ["default"] or ["*", "!slow"]')
    return patterns


def module_name(value: object) -> str:
    name = text(value)
    if name.endswith(".py") or not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name):
        raise ValueError('expected a module name such as "myapp.jobs"')
    return name


def callable_name(value: object) -> str:
    if not re.fullmatch(r"[\w.-]+:[\w.]+", name := text(value)):
        raise ValueError('expected "module:function", such as "reports:monthly"')
    return name


def environment(value: object) -> dict[str, str]:
    def variable(item: object) -> str:
        if not isinstance(item, str | int | float) or "\0" in str(item):
            raise ValueError("expected text or a number for each variable")
        return item if isinstance(item, str) else json.dumps(item)

    variables = table(variable)(value)
    if not all(re.fullmatch(r"[^=\0]+", name) for name in variables):
        raise ValueError('expected variable names without "="')
    return variables


def json_list(value: object) -> list[Any]:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("expected JSON values only; put dates in quotes") from None
    if not isinstance(value, list):
        raise ValueError("expected a list such as [42]")
    return value


def address(value: object) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[(.+)\]|([^:/]+)):(\d{1,5})", str(value).strip())
    if not match or int(match[3]) > 65535:
        raise ValueError('expected "host:port", such as "127.0.0.1:8282"')
    return match[1] or match[2], int(match[3])


def cron(value: object) -> str:
    Cron(expression := text(value))
    return expression


def timezone(value: object) -> str:
    from zoneinfo import available_timezones

    # Zones are files, so only the exact spelling opens one.
    for name in available_timezones():
        if name.lower() == text(value).lower():
            return name
    raise ValueError('expected a time zone such as "Europe/Berlin"')
