"""Tables, JSON and progress bars. Everything printed here may be other people's text."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import click

from resqd.cli.common import printable
from resqd.model import display

T = TypeVar("T")

_MEASURED_ROWS = 1000  # Later rows are printed as they come, in the same columns.
_WIDEST_PADDING = 60


class Paint(NamedTuple):
    text: str
    colour: str | None


Cell = str | int | Paint | None  # Whole numbers are set to the right.


def say(text: str, colour: str | None = None, err: bool = False) -> None:
    click.secho(printable(text, keep_lines=True), fg=colour, err=err)


def to_json(value: object) -> str:
    return json.dumps(value, default=vars)


def table(header: str, rows: Iterable[Sequence[Cell]]) -> Iterator[str]:
    """The lines of a table, if it has rows. A terminal cuts only the last column, so ids stay whole."""
    from rich.cells import cell_len, set_cell_size  # rich's own tables take a second for 1,000 rows.

    rest = iter(rows)
    if not (first := list(islice(rest, _MEASURED_ROWS))):
        return
    titles = header.upper().split()
    widths = [
        min(_WIDEST_PADDING, max(cell_len(_text(cell)) for cell in column))
        for column in zip(titles, *first, strict=True)
    ]
    to_right = [any(isinstance(cell, int) for cell in column) for column in zip(*first, strict=True)]
    room = max(24, shutil.get_terminal_size().columns - sum(widths[:-1]) - 2 * len(widths[1:]))

    for row in chain([titles], first, rest):
        texts = list(map(_text, row))
        if sys.stdout.isatty() and cell_len(texts[-1]) > room:
            texts[-1] = set_cell_size(texts[-1], room - 1) + "…"
        parts = []
        for cell, text, width, is_right in zip(row, texts, widths, to_right, strict=True):
            padding = " " * (width - cell_len(text))
            if row is titles or isinstance(cell, Paint):
                text = click.style(text, fg=getattr(cell, "colour", None), bold=row is titles or None)
            parts.append(padding + text if is_right else text + padding)
        yield "  ".join(parts).rstrip()


def show(
    items: Iterable[T],
    as_json: bool,
    header: str,
    row: Callable[[T], Sequence[Cell]],
    empty: str,
    limit: int = 0,
) -> None:
    """Print a listing as it is read."""
    rest = iter(items)
    shown = islice(rest, limit or None)
    if as_json:
        click.echo("[", nl=False)
        for number, item in enumerate(shown):
            click.echo(f"{',' if number else ''}\n{to_json(item)}", nl=False)
        click.echo("]")
    else:
        lines = table(header, map(row, shown))
        for line in chain([next(lines, printable(empty))], lines):
            click.echo(line)
    if next(rest, None) is not None:
        say(f"There are more than these {limit:,}; --limit 0 lists all.", err=True)


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], object] | None]:
    """A bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _text(cell: Cell) -> str:
    if isinstance(cell, int):
        return f"{cell:,}"
    return "-" if cell is None else printable(display.clip(cell.text if isinstance(cell, Paint) else cell))
