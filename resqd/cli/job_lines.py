"""Jobs from JSON Lines, for `resqd enqueue --file`."""

import json
import shutil
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import groupby
from tempfile import TemporaryFile
from typing import IO, Any

from resqd.api.client import Client
from resqd.api.pipeline import Target
from resqd.cli import output
from resqd.errors import Error, StoreError
from resqd.model import display
from resqd.model.delivery import Options
from resqd.wire.payload import arguments

_KEYS = ["class", "args", *Options.__annotations__]
_ONE_PER_LINE = "expected one whole job on each line (for a JSON array of jobs, use: jq -c '.[]')"


class JobLines:
    """`name` and `options` apply to the lines that give none of their own."""

    def __init__(self, name: str | None, options: Options, find: Callable[[str, Options], Target]) -> None:
        self._name, self._options, self._find = name, options, find
        self._last: tuple[str, Target] | None = None  # Neighbours with one target are sent together.

    def enqueue(self, source: IO[bytes], client: Client) -> tuple[int, int]:
        """Checks every line first. Returns how many jobs there were, and how many were added."""
        with TemporaryFile() as spool:  # A pipe can be read only once, and need not fit in memory.
            shutil.copyfileobj(source, spool)
            with output.progress("Check"):
                total = sum(1 for _ in self._read(spool, source.name, check=True))
            sent = added = 0
            with output.progress("Enqueue") as progress:
                for target, chunk in self._chunks(self._read(spool, source.name, check=False)):
                    try:
                        added += client.send(target, chunk)
                    except StoreError as error:
                        raise Error(f"{error}; {display.count(sent, 'job')} had been sent") from None
                    sent += len(chunk)
                    if progress:
                        progress(sent, total)
        return total, added

    def _chunks(self, jobs: Iterator[tuple[Target, list[Any]]]) -> Iterator[tuple[Target, list[list[Any]]]]:
        for (target, _), chunk in groupby(enumerate(jobs), lambda job: (job[1][0], job[0] // 1000)):
            yield target, [args for _, (_, args) in chunk]

    def _read(self, spool: IO[bytes], origin: str, check: bool) -> Iterator[tuple[Target, list[Any]]]:
        spool.seek(0)
        for number, line in enumerate(spool, 1):
            try:
                if text := line.decode("utf-8-sig").strip():
                    target, args = job = self._job(json.loads(text))
                    if check:
                        target.commands([args], "")
                        target.delivery.queue.encode()
                    yield job
            except (TypeError, ValueError, RecursionError) as error:
                raise Error(f"{origin}, line {number}: {_why(error)}; nothing was enqueued") from None

    def _job(self, record: object) -> tuple[Target, list[Any]]:
        if isinstance(record, list):
            if record and all(map(self._is_job, record)):
                raise ValueError(f'{_ONE_PER_LINE}; to pass these as arguments, write {{"args": [...]}}')
            record = {"args": record}
        if not isinstance(record, dict):
            raise ValueError('expected a list of arguments, or an object with "class" and "args"')
        args = arguments(record.pop("args", None))
        if not self._last or self._last[0] != repr(record):
            self._last = repr(record), self._target(record)
        return self._last[1], args

    def _is_job(self, item: object) -> bool:
        """Whether an item of a list looks like a job of its own, and not like an argument."""
        return isinstance(item, dict) and item.keys() <= {*_KEYS} and ("args" in item or not self._name)

    def _target(self, record: dict[str, Any]) -> Target:
        if unknown := record.keys() - _KEYS:
            raise ValueError(f"unknown key {min(unknown)!r}; expected {', '.join(_KEYS)}")
        if isinstance(unique := record.get("unique"), str) and unique.lower() in ("true", "false"):
            raise ValueError(f'"unique": write {unique.lower()} without quotes; text would be a lock\'s key')
        name = record.pop("class", self._name)
        if not isinstance(name, str) or not name:
            raise ValueError('no job is named, by "class" or on the command line')
        if isinstance(priority := record.get("priority"), float) and priority.is_integer():
            record["priority"] = int(priority)  # Data frames export a column that has gaps as floats.
        if isinstance(record.get("at"), str):
            record["at"] = datetime.fromisoformat(record["at"])
        options: Any = dict(self._options)
        if any(record.get(key) is not None for key in ("delay", "at")):  # Either replaces both --in and --at.
            options |= {"delay": None, "at": None}
        return self._find(name, options | record)


def _why(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        is_misplaced = error.pos >= len(error.doc) - 1 or error.msg == "Extra data"
        advice = f"; {_ONE_PER_LINE}" if is_misplaced else ""
        return f"not valid JSON at column {error.colno}: {error.msg}{advice}"
    return f"not UTF-8 at byte {error.start + 1}" if isinstance(error, UnicodeDecodeError) else str(error)
