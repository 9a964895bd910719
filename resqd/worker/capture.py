"""Brings a job's logging, structlog calls and prints into resqd's log."""

import io
import logging
import os
import select
import sys
from collections.abc import Callable, MutableMapping
from typing import Any, NoReturn

import structlog

from resqd import log as logs
from resqd.ipc import LOG_FD
from resqd.jobs import running_job
from resqd.log import LEVELS, log
from resqd.output import Lines, job_fields, read_waiting
from resqd.wire.payload import Job
from resqd.worker.tracebacks import describe

_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "_resqd"}
_LEVEL_ALIASES = {"exception": "error", "err": "error", "warn": "warning", "fatal": "critical"}


class Capture:
    def __init__(self, level: str, style: str) -> None:
        self.on_broken: Callable[[], None] = lambda: None
        self._prints = _Prints()
        self._pipe = -1
        self._pipe_lines = Lines()
        self._pipe_poll = select.poll()
        logs.configure(level, style, self._write)
        logging.basicConfig(level=LEVELS[level], handlers=[_Handler()])
        logging.captureWarnings(True)
        structlog.configure(processors=[structlog.contextvars.merge_contextvars, _forward])
        sys.stdout = io.TextIOWrapper(
            _Stream(self._prints, 1), "utf-8", "backslashreplace", write_through=True
        )
        sys.stderr = io.TextIOWrapper(
            _Stream(self._prints, 2), "utf-8", "backslashreplace", write_through=True
        )

    def adopt_handlers(self) -> None:
        """After job code has configured logging, as Django does: its console handlers become ours.

        What they print would lose its level, and come beside the same record from the root logger.
        """
        named = [one for one in logging.root.manager.loggerDict.values() if isinstance(one, logging.Logger)]
        for logger in [logging.root, *named]:
            for handler in list(logger.handlers):
                if type(handler) is logging.StreamHandler and handler.stream in (sys.stdout, sys.stderr):
                    logger.removeHandler(handler)
                    logger.addHandler(ours := _Handler(handler.level))
                    ours.filters = handler.filters
        if not any(isinstance(handler, _Handler) for handler in logging.root.handlers):
            logging.root.addHandler(_Handler())

    def watch_pipe(self, pipe: int) -> None:
        """`pipe` is the other end of descriptors 1 and 2, to which subprocesses and native code write.

        The supervisor reads it during a long job, when it knows which one that is. What a short job
        leaves there is read here.
        """
        self._pipe = pipe
        self._pipe_poll.register(pipe, select.POLLIN)

    def flush(self, job: Job | None) -> None:
        """Log the rest of a job's output, so that it comes before the line that ends the job."""
        if job in self._prints.unfinished:
            self._prints.unfinished.pop(job).flush(_fields(job))
        if self._pipe >= 0 and self._pipe_poll.poll(0):
            self._pipe_lines.feed(read_waiting(self._pipe), _fields(job))
            self._pipe_lines.flush(_fields(job))

    def _write(self, line: bytes) -> None:
        try:
            # All processes share this socket. Linux queues a write of this size on it in one piece.
            os.write(LOG_FD, line)
        except OSError:
            self.on_broken()


class _Prints:
    """Each job has its own partial line, so threads do not mix theirs."""

    def __init__(self) -> None:
        self.unfinished: dict[Job | None, Lines] = {}

    def write(self, data: bytes) -> None:
        if logs.is_enabled("info"):
            job = running_job.get()
            lines = self.unfinished.pop(job, None) or Lines()
            lines.feed(data, _fields(job))
            if not data.endswith(b"\n"):
                self.unfinished[job] = lines


class _Stream(io.RawIOBase):
    def __init__(self, prints: _Prints, descriptor: int) -> None:
        self._prints, self._descriptor = prints, descriptor
        self.name = descriptor

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        self._prints.write(bytes(data))
        return len(data)

    def close(self) -> None:
        """One job must not silence the next."""


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "_resqd"):  # It came through another of these on its way up.
            return
        record._resqd = True
        try:
            fields = {key: value for key, value in vars(record).items() if key not in _RECORD_FIELDS}
            level = next((name for name in reversed(LEVELS) if LEVELS[name] <= record.levelno), "debug")
            _emit(level, record.getMessage(), fields | {"logger": record.name}, record.exc_info)
        except Exception:
            self.handleError(record)


def _forward(_logger: object, method: str, fields: MutableMapping[str, Any]) -> NoReturn:
    level = _LEVEL_ALIASES.get(method, method)
    event, exc_info = fields.pop("event", ""), fields.pop("exc_info", None)
    _emit(level if level in LEVELS else "info", event, dict(fields), exc_info)
    raise structlog.DropEvent


def _emit(level: str, event: object, fields: dict[str, object], exc_info: Any) -> None:
    if not logs.is_enabled(level):
        return
    if exc_info:
        error = exc_info[1] if isinstance(exc_info, tuple) else exc_info
        if error := error if isinstance(error, BaseException) else sys.exception():
            fields |= describe(error)._asdict()
    own = _fields(running_job.get())
    # A field of the job's own that is called "id", say, is kept as "id_".
    taken = {*own, "timestamp", "level", "event", "self"}
    getattr(log, level)(
        str(event), **own, **{f"{key}_" if key in taken else key: fields[key] for key in fields}
    )


def _fields(job: Job | None) -> dict[str, object]:
    return {"pid": os.getpid()} if job is None else job_fields(job)
