"""Brings what job code logs into resqd's log, without getting in the way of its own logging set-up."""

import logging
import sys
from collections.abc import Collection, MutableMapping
from types import FrameType
from typing import Any

import structlog

from resqd.logs.output import source_fields
from resqd.logs.render import LEVELS, is_enabled, log
from resqd.logs.tracebacks import describe
from resqd.model.job import running_job

_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "_logger", "_name"}
_LEVEL_ALIASES = {"exception": "error", "err": "error", "warn": "warning", "fatal": "critical"}


def tap_logging(level: str, consoles: Collection[object]) -> None:
    """Log each record that would reach one of the `consoles`, or the root logger if that has no console.

    This adds no handler: with one on the root logger `basicConfig` does nothing, and `dictConfig` removes it.
    """

    def is_console(handler: logging.Handler) -> bool:
        return type(handler) is logging.StreamHandler and handler.stream in consoles

    def call_handlers(self: logging.Logger, record: logging.LogRecord) -> None:
        chain = [self]
        while chain[-1].propagate and chain[-1].parent:
            chain.append(chain[-1].parent)
        handlers = [handler for logger in chain for handler in logger.handlers]
        is_default = chain[-1] is logging.root and not any(map(is_console, logging.root.handlers))
        shown = record if is_default or not handlers else None
        for handler in handlers:
            if record.levelno < handler.level:
                continue
            if not is_console(handler):
                handler.handle(record)
            elif passed := handler.filter(record):
                shown = passed if isinstance(passed, logging.LogRecord) else record
        if shown:
            try:
                _emit_record(shown)
            except Exception:
                logging.Handler().handleError(shown)

    logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign]
    logging.root.setLevel(min(LEVELS[level], logging.WARNING))  # The job code's own handlers expect warnings.
    logging.captureWarnings(True)


def tap_structlog() -> None:
    """Take structlog's events until the job code gives it processors or a destination of its own."""
    defaults = structlog.get_config()

    def forward(_logger: object, method: str, fields: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
        if structlog.get_config()["logger_factory"] is not defaults["logger_factory"]:
            return fields
        _emit_event(_level_of_method(method), dict(fields))
        raise structlog.DropEvent

    # The defaults are changed in place, because after `configure` the job code's `configure_once` is ignored.
    defaults["processors"][:0] = [structlog.contextvars.merge_contextvars, forward]


def level_being_printed(frame: FrameType | None) -> str | None:
    """If that frame writes on behalf of logging, structlog or loguru, the level of their message."""
    while frame:
        if (name := frame.f_code.co_name) in ("handle", "_proxy_to_logger", "write"):
            match name, frame.f_globals.get("__package__"):
                case "handle", "logging" if record := frame.f_locals.get("record"):
                    return _level_of_number(record.levelno)
                case "_proxy_to_logger", "structlog" if method := frame.f_locals.get("method_name"):
                    return _level_of_method(method)
                case "write", "loguru" if record := getattr(frame.f_locals.get("message"), "record", None):
                    return _level_of_number(record["level"].no)
        frame = frame.f_back
    return None


def _level_of_number(number: int) -> str:
    return next((name for name in reversed(LEVELS) if LEVELS[name] <= number), "debug")


def _level_of_method(method: str) -> str:
    return method if method in LEVELS else _LEVEL_ALIASES.get(method, "info")


def _emit_record(record: logging.LogRecord) -> None:
    fields = {key: value for key, value in vars(record).items() if key not in _RECORD_FIELDS}
    # structlog leaves its event whole when a formatter is to render it.
    is_event = isinstance(record.msg, dict) and hasattr(record, "_logger")
    said: Any = record.msg if is_event else {"event": record.getMessage()}
    if "event" in fields:
        fields["event_"] = fields.pop("event")
    _emit_event(
        _level_of_number(record.levelno), fields | {"logger": record.name, "exc_info": record.exc_info} | said
    )


def _emit_event(level: str, fields: dict[str, Any]) -> None:
    if not is_enabled(level):
        return
    event = fields.pop("event", "")
    if exc_info := fields.pop("exc_info", None):
        error = exc_info[1] if isinstance(exc_info, tuple) else exc_info
        if error := error if isinstance(error, BaseException) else sys.exception():
            fields |= describe(error)._asdict()
    own = source_fields(running_job.get())
    # A field of the job's own that is called "id", say, is kept as "id_".
    taken = {*own, "timestamp", "level", "self"}
    getattr(log, level)(
        str(event), **own, **{f"{key}_" if key in taken else key: fields[key] for key in fields}
    )
