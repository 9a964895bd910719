"""`resqd status`."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from resqd.cli import output, queues
from resqd.cli.common import printable
from resqd.cli.operating import basics, connect
from resqd.cli.output import Cell, Paint
from resqd.errors import ConfigError
from resqd.model import display

if TYPE_CHECKING:
    from resqd.admin import DaemonStatus, Status

_LONGEST_QUEUES = 10


@click.command()
@basics
@click.option("--watch", is_flag=True, help="Refresh every second, until Ctrl-C.")
def status(file: Path | None, as_json: bool, watch: bool) -> None:
    """Show the daemons on every host, their pools, and the backlog.

    Exits with 1 if anything is wrong: no Redis, no daemon, a silent one, workers that cannot start, or a
    reload that failed.

    \b
    Examples:
      resqd status --watch
      resqd status --json | jq .totals.queued
    """
    readings = _readings(file)
    if watch and sys.stdout.isatty() and not as_json:
        _watch(readings)
        return
    with suppress(KeyboardInterrupt):
        for found in readings:
            click.echo(output.to_json(found) if as_json else "\n".join(_lines(found)))
            if not watch:
                sys.exit(not found.is_healthy)


def _readings(file: Path | None) -> Iterator["Status"]:
    from resqd.admin import Status, daemons

    admin = None
    while True:
        try:
            admin = admin or connect(file)
            yield admin.status()
        except ConfigError as error:  # A daemon may still be running on its old config, and can say so.
            if not (local := daemons.ask_local(file)):
                raise
            yield Status([str(error)], [local])
        time.sleep(1)


def _watch(readings: Iterator["Status"]) -> None:
    from rich.live import Live
    from rich.text import Text

    with suppress(KeyboardInterrupt), Live(auto_refresh=False) as screen:
        for found in readings:
            screen.update(Text.from_ansi("\n".join(_lines(found))), refresh=True)


def _lines(found: "Status") -> Iterator[str]:
    verdict, colour = ("Healthy", "green") if found.is_healthy else ("Unhealthy", "red")
    yield click.style(verdict, fg=colour, bold=True) + (
        ", but all queues are paused" if found.is_paused else ""
    )
    for problem in found.problems:
        yield click.style(f"  {printable(problem, keep_lines=True)}".replace("\n", "\n    "), fg="red")
    if totals := found.totals:
        yield (
            f"{totals.queued:,} queued, {totals.running:,} running, {totals.delayed:,} delayed, "
            f"{totals.failed:,} failed, {totals.processed:,} processed"
        )
    pools: list[list[Cell]] = [
        [
            daemon.name,
            pool.name,
            f"{pool.busy}/{pool.capacity}",
            f"{pool.rate:,.1f}",
            pool.jobs["done"],
            pool.jobs["failed"],
            pool.restarts,
            ",".join(pool.queues),
        ]
        for daemon in found.daemons
        for pool in daemon.pools
    ]
    backlog = [queues.row(queue) for queue in found.queues[:_LONGEST_QUEUES] if queue.size]
    for header, rows in (
        ("daemon state version up last-reload", list(map(_daemon_row, found.daemons))),
        ("daemon pool busy jobs/s done failed restarts queues", pools),
        (queues.HEADER, backlog),
    ):
        if rows:
            yield from ["", *output.table(header, rows)]


def _daemon_row(daemon: "DaemonStatus") -> list[Cell]:
    colour = {"running": "green", "silent": "red"}.get(daemon.state, "yellow")
    reload = None
    if last := daemon.last_reload:
        outcome = "ok" if last.ok else "failed"
        reload = Paint(f"{outcome}, {display.relative(last.at)}", None if last.ok else "red")
    up = display.span(max(0, time.time() - daemon.started_at))
    return [daemon.name, Paint(daemon.state, colour), daemon.version, up, reload]
