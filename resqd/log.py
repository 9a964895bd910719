"""The log: structlog events, rendered to whole lines and handed to one writer."""

import json
import re
import sys
import time
from collections.abc import Callable, MutableMapping
from typing import Any

import structlog

MAX_LINE = 16_000
LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "critical": 50}

_JOURNAL_PREFIXES = {"debug": "<7>", "info": "<6>", "warning": "<4>", "error": "<3>", "critical": "<2>"}
_COLOURS = {"debug": "2", "info": "32", "warning": "33", "error": "31", "critical": "1;31"}
# What JSON may hold raw, but terminals, line splitters or UTF-8 would not take as plain text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=repr).encode


class _Output:
    """Where lines go and in what form: the structlog processor, and the logger behind it."""

    def __init__(self) -> None:
        self.threshold = LEVELS["info"]
        self.style = "console"
        self.write: Callable[[bytes], object] = sys.stderr.buffer.write
        self._second = (0, "")

    def render(self, _logger: object, level: str, fields: MutableMapping[str, Any]) -> bytes:
        if LEVELS[level] < self.threshold:
            raise structlog.DropEvent
        record = {"timestamp": self._timestamp(), "level": level, "event": fields.pop("event"), **fields}
        try:
            line = self._line(record)
        except (TypeError, ValueError, RecursionError):
            record = {key: value if _is_json(value) else repr(value) for key, value in record.items()}
            line = self._line(record)
        while len(line) > MAX_LINE:
            _shrink(record)
            line = self._line(record)
        return line

    def msg(self, line: bytes) -> None:
        self.write(line)

    debug = info = warning = error = critical = msg

    def _line(self, record: dict[str, Any]) -> bytes:
        if self.style in ("console", "colour"):
            return _console_line(record, self.style == "colour").encode()
        text = _encode(record)
        if not text.isascii() or "\x7f" in text:
            text = _escape(text)
        if self.style == "journal":
            text = _JOURNAL_PREFIXES[record["level"]] + text
        return f"{text}\n".encode()

    def _timestamp(self) -> str:
        second, micros = divmod(time.time_ns() // 1000, 1_000_000)
        cached, text = self._second
        if second != cached:
            text = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))
            self._second = second, text
        return f"{text}.{micros:06}Z"


_output = _Output()

# Private, because job code may call structlog.configure.
log: structlog.typing.FilteringBoundLogger = structlog.wrap_logger(
    _output,
    processors=[_output.render],
    wrapper_class=structlog.make_filtering_bound_logger(0),
    context_class=dict,
).bind()


def configure(level: str, style: str, write: Callable[[bytes], object]) -> None:
    """`style` is json, journal (JSON after a priority prefix), console or colour."""
    _output.threshold, _output.style, _output.write = LEVELS[level], style, write


def is_enabled(level: str) -> bool:
    return LEVELS[level] >= _output.threshold


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _is_json(value: object) -> bool:
    try:
        return bool(_encode(value))
    except (TypeError, ValueError, RecursionError):
        return False


def _shrink(record: dict[str, Any]) -> None:
    """Cut the largest field down, or drop it if it is small and there are just too many."""
    sizes = {key: len(key) + len(_encode(value)) for key, value in record.items()}
    key = max(sizes, key=sizes.__getitem__)
    value = record[key]
    record["truncated"] = True
    if sizes[key] < 200 or len(key) > 100:
        for extra in [key] if len(key) > 100 else list(record)[max(10, len(record) // 2) : -1]:
            del record[extra]
    elif isinstance(value, list) and len(value) > 1:
        record[key] = value[: len(value) // 2]
    else:
        text = value if isinstance(value, str) else _encode(value)
        record[key] = text[: min(len(text) * 3 // 4, MAX_LINE)]


def _console_line(record: dict[str, Any], coloured: bool) -> str:
    def paint(code: str, text: str) -> str:
        return f"\x1b[{code}m{_escape(text)}\x1b[0m" if coloured else _escape(text)

    def show(value: object) -> str:
        plain = isinstance(value, str) and re.fullmatch(r'[^\s"]+', value)
        return _escape(str(value) if plain else _encode(value))

    fields = dict(record)
    moment, level, event = fields.pop("timestamp"), fields.pop("level"), fields.pop("event")
    frames = fields.pop("backtrace") if isinstance(fields.get("backtrace"), list) else []
    words = [paint("2", moment[11:23]), paint(_COLOURS[level], f"{level:7}"), paint("1", f"{event!s:16}")]
    words += [f"{paint('36', key)}={show(value)}" for key, value in fields.items()]
    return "\n".join([" ".join(words).rstrip(), *(paint("2", f"    {frame}") for frame in frames), ""])
