"""The log: structlog events, rendered to whole lines and handed to one writer."""

import re
import sys
import time
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import structlog

from resqd.wire.json_text import encoder, quote

MAX_LINE = 16_000
LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "critical": 50}

_JOURNAL_PREFIXES = {"debug": "<7>", "info": "<6>", "warning": "<4>", "error": "<3>", "critical": "<2>"}
_COLOURS = {"debug": "2", "info": "32", "warning": "33", "error": "31", "critical": "1;31"}
# What JSON may hold raw, but terminals, line splitters or UTF-8 would not take as plain text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_encode = encoder(default=repr)


class _Output:
    """Where lines go and in what form: the structlog processor, and the logger behind it."""

    def __init__(self) -> None:
        self.threshold = LEVELS["info"]
        self.prefixes: Mapping[str, str] | None = None  # Before each level's JSON. None for the console.
        self.is_coloured = False
        self._stamp, self._stamp_ends = "", 0.0
        self.send_to(sys.stderr.buffer.write)

    def send_to(self, write: Callable[[bytes], object]) -> None:
        self.debug = self.info = self.warning = self.error = self.critical = write

    def render(self, _logger: object, level: str, fields: MutableMapping[str, Any]) -> bytes:
        event = fields.pop("event")
        if LEVELS[level] < self.threshold and event != "job.output":  # Output is filtered at its source.
            raise structlog.DropEvent
        try:
            line = self._line(level, event, fields)
        except (TypeError, ValueError, RecursionError):
            fields = {key: value if _is_json(value) else repr(value) for key, value in fields.items()}
            line = self._line(level, event, fields)
        while len(line) > MAX_LINE:
            event = _shrink(event, fields)
            line = self._line(level, event, fields)
        return line

    def _line(self, level: str, event: str, fields: MutableMapping[str, Any]) -> bytes:
        if (now := time.time()) >= self._stamp_ends or now < self._stamp_ends - 1:
            whole, milliseconds = divmod(int(now * 1000), 1000)
            self._stamp = time.strftime(f"%Y-%m-%dT%H:%M:%S.{milliseconds:03}Z", time.gmtime(whole))
            self._stamp_ends = whole + (milliseconds + 1) / 1000
        if (prefixes := self.prefixes) is None:
            return _console_line(self._stamp, level, event, fields, self.is_coloured).encode()
        text = (
            f'{prefixes[level]}{{"timestamp":"{self._stamp}","level":"{level}","event":{quote(event)}'
            f"{',' if fields else ''}{_encode(fields)[1:]}\n"
        )
        return (text if text.isascii() and "\x7f" not in text else _escape(text[:-1]) + "\n").encode()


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
    _output.threshold, _output.is_coloured = LEVELS[level], style == "colour"
    _output.prefixes = {"json": dict.fromkeys(LEVELS, ""), "journal": _JOURNAL_PREFIXES}.get(style)
    _output.send_to(write)


def is_enabled(level: str) -> bool:
    return LEVELS[level] >= _output.threshold


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _is_json(value: object) -> bool:
    try:
        return bool(_encode(value))
    except (TypeError, ValueError, RecursionError):
        return False


def _shrink(event: str, fields: MutableMapping[str, Any]) -> str:
    """Cut the largest part down, or drop fields if they are small and just too many. Returns the event."""
    fields["truncated"] = True
    sizes = {key: len(key) + len(_encode(value)) for key, value in fields.items()}
    key = max(sizes, key=sizes.__getitem__)
    value = fields[key]
    if len(event) > max(sizes[key], 200):
        return event[: len(event) * 3 // 4]
    if len(key) > 100:
        del fields[key]
    elif sizes[key] < 200:
        for extra in [key for key in fields if key != "truncated"][(len(fields) - 1) // 2 :]:
            del fields[extra]
    elif isinstance(value, list) and len(value) > 1:
        fields[key] = value[: len(value) // 2]
    else:
        text = value if isinstance(value, str) else _encode(value)
        fields[key] = text[: min(len(text) * 3 // 4, MAX_LINE)]
    return event


def _console_line(moment: str, level: str, event: str, fields: Mapping[str, Any], coloured: bool) -> str:
    def paint(code: str, text: str) -> str:
        return f"\x1b[{code}m{_escape(text)}\x1b[0m" if coloured else _escape(text)

    def show(value: object) -> str:
        plain = isinstance(value, str) and re.fullmatch(r'[^\s"]+', value)
        return _escape(str(value) if plain else _encode(value))

    fields = dict(fields)
    frames = fields.pop("backtrace") if isinstance(fields.get("backtrace"), list) else []
    words = [paint("2", moment[11:23]), paint(_COLOURS[level], f"{level:7}"), paint("1", f"{event:16}")]
    words += [f"{paint('36', key)}={show(value)}" for key, value in fields.items()]
    return "\n".join([" ".join(words).rstrip(), *(paint("2", f"    {frame}") for frame in frames), ""])
