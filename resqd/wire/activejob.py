"""Active Job's wrapper, and its forms for values that JSON lacks."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from resqd.errors import InvalidPayload

WRAPPER = "ActiveJob::QueueAdapters::ResqueAdapter::JobWrapper"

_SERIALIZERS = "ActiveJob::Serializers::"
_REVIVERS: dict[str, Callable[[Any], object]] = {
    "SymbolSerializer": str,
    "ModuleSerializer": str,
    "BigDecimalSerializer": Decimal,
    "DateSerializer": date.fromisoformat,
    "DateTimeSerializer": datetime.fromisoformat,
    "TimeSerializer": datetime.fromisoformat,
    "TimeWithZoneSerializer": datetime.fromisoformat,
    "DurationSerializer": lambda seconds: timedelta(seconds=seconds),
}


def unwrap(args: list[Any]) -> tuple[str, str | None, list[Any]]:
    """The real name, id and arguments inside a wrapper's arguments."""
    match args:
        case [{"job_class": str(name)} as inner] if name:
            arguments, given_id = inner.get("arguments"), inner.get("job_id")
            if not isinstance(arguments, list | None):
                raise InvalidPayload(f"the Active Job arguments of {name} are not a list")
            return name, given_id if isinstance(given_id, str) else None, arguments or []
    raise InvalidPayload("the Active Job wrapper lacks its job_class")


def revive(name: str, arguments: list[Any]) -> tuple[list[Any], dict[str, Any]]:
    """A job's arguments and keywords as Python values."""
    try:
        revived = _revive(arguments)
    except (TypeError, ValueError, KeyError, ArithmeticError) as error:
        raise InvalidPayload(f"an Active Job argument of {name} is malformed: {error!r}") from None
    last = arguments[-1] if arguments else None
    has_keywords = isinstance(last, dict) and "_aj_ruby2_keywords" in last and isinstance(revived[-1], dict)
    return (revived[:-1], revived[-1]) if has_keywords else (revived, {})


def _revive(value: Any) -> Any:
    if type(value) is list:
        return [_revive(item) for item in value]
    if type(value) is not dict:
        return value
    if "_aj_globalid" in value:
        return value["_aj_globalid"]
    if "_aj_serialized" in value:
        kind = str(value["_aj_serialized"]).removeprefix(_SERIALIZERS)
        if kind in _REVIVERS:
            return _REVIVERS[kind](value["value"])
        if kind == "RangeSerializer" and type(value["begin"]) is type(value["end"]) is int:
            return range(value["begin"], value["end"] + (not value["exclude_end"]))
    return {key: _revive(item) for key, item in value.items() if not key.startswith("_aj_")}


def wrap(name: str, args: Sequence[object], keywords: Mapping[str, object], queue: str) -> dict[str, Any]:
    """The wrapper's one argument, for a job that Rails will run."""
    from uuid import UUID

    arguments = [_serialize(item) for item in args]
    if keywords:
        arguments.append(_serialize_values(keywords) | {"_aj_ruby2_keywords": list(keywords)})
    return {
        "job_class": name,
        "job_id": str(UUID(bytes=os.urandom(16), version=4)),
        "provider_job_id": None,
        "queue_name": queue,
        "priority": None,
        "arguments": arguments,
        "executions": 0,
        "exception_executions": {},
        "locale": None,
        "timezone": None,
        "enqueued_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }


class GlobalID(str):
    """A record's global id, such as "gid://app/User/1". Rails hands its job the record."""


def _serialize(value: object) -> object:
    def serialized(kind: str, plain: object) -> dict[str, object]:
        return {"_aj_serialized": f"{_SERIALIZERS}{kind}Serializer", "value": plain}

    match value:
        case GlobalID():
            return {"_aj_globalid": value}
        case datetime() if value.utcoffset() is None:
            raise ValueError("a datetime for Active Job needs a time zone")
        case datetime():
            return serialized("Time", value.isoformat())
        case date():
            return serialized("Date", value.isoformat())
        case timedelta():
            seconds = value.total_seconds()
            return serialized("Duration", seconds) | {"parts": _serialize_parts(seconds)}
        case Decimal():
            return serialized("BigDecimal", str(value))
        case range(step=1):
            return {
                "_aj_serialized": f"{_SERIALIZERS}RangeSerializer",
                "begin": value.start,
                "end": value.stop,
                "exclude_end": True,
            }
        case list() | tuple():
            return [_serialize(item) for item in value]
        case dict():
            return _serialize_values(value) | {"_aj_symbol_keys": []}
    return value


def _serialize_values(mapping: Mapping[str, object]) -> dict[str, object]:
    for key in mapping:
        if str(key).startswith("_aj_"):
            raise ValueError(f"Active Job reserves the key {key!r}")
    return {key: _serialize(item) for key, item in mapping.items()}


def _serialize_parts(seconds: float) -> object:
    return [[{"_aj_serialized": f"{_SERIALIZERS}SymbolSerializer", "value": "seconds"}, seconds]]
