"""`resqd queues`, `resqd pause` and `resqd resume`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from resqd.cli import operating, output
from resqd.cli.operating import Listing, basics, connect, job_filter
from resqd.cli.output import Cell, Paint
from resqd.errors import Error

if TYPE_CHECKING:
    from resqd.admin import Admin, Queue

HEADER = "queue jobs prioritized running state"
_COLOURS = {"ready": "green", "unserved": "red", "unusable": "red"}


def row(queue: "Queue") -> list[Cell]:
    state = Paint(queue.why or queue.state, _COLOURS.get(queue.state, "yellow"))
    return [queue.name, queue.size, queue.prioritized, queue.running, state]


@click.group(cls=Listing)
def queues() -> None:
    """List queues, look into one, or remove jobs from it.

    \b
    Examples:
      resqd queues
      resqd queues peek mail --limit 5
      resqd queues remove mail --job Mail::Digest --dry-run
      resqd queues clear mail
    """


@queues.command("list")
@basics
def list_(file: Path | None, as_json: bool) -> None:
    """List each queue's size, and why it is not moving. The default."""
    output.show(connect(file).queues.all(), as_json, HEADER, row, "There are no queues.")


@queues.command()
@basics
@click.argument("queue")
@job_filter
@operating.limit_option
def peek(file: Path | None, as_json: bool, queue: str, limit: int, **conditions: Any) -> None:
    """List a queue's jobs, in the order in which they will run."""
    output.show(
        _with_queue(file, queue).queues.find(queue, operating.matching(conditions)),
        as_json,
        "ref job id priority attempt arguments",
        lambda job: [job.ref, *operating.job_cells(job)],
        "No jobs.",
        limit,
    )


@queues.command()
@basics
@click.argument("queue")
@job_filter
@operating.bulk
def remove(file: Path | None, queue: str, **given: Any) -> None:
    """Remove one job, by its REF from `peek`, or all that match."""
    act = partial(_with_queue(file, queue).queues.remove, queue)
    operating.change(act, ("remove", "Removed"), "job", **given)


@queues.command()
@basics
@click.argument("queue")
@operating.dry_run_option
def clear(**given: Any) -> None:
    """Remove every job from a queue."""
    click.get_current_context().invoke(remove, everything=True, **given)


@click.command()
@basics
@click.argument("queue", required=False)
def pause(file: Path | None, as_json: bool, queue: str | None) -> None:
    """Start no more jobs of QUEUE, or of any queue, on any host.

    Running jobs finish. The pause outlasts restarts, until `resqd resume`.

    \b
    Examples:
      resqd pause mail
      resqd pause
    """
    admin = connect(file)
    is_new = queue is not None and not admin.queues.exists(queue)
    changed, what = admin.queues.pause(queue), queue or "all queues"
    _report(as_json, queue, changed, f"Paused {what}." if changed else f"Already paused: {what}.")
    if is_new:
        output.say(f"No queue is called {queue} yet.", "yellow", err=True)


@click.command()
@basics
@click.argument("queue", required=False)
def resume(file: Path | None, as_json: bool, queue: str | None) -> None:
    """Undo `resqd pause QUEUE`, or `resqd pause`.

    \b
    Examples:
      resqd resume mail
      resqd resume
    """
    admin = connect(file)
    changed, what = admin.queues.resume(queue), queue or "all queues"
    _report(as_json, queue, changed, f"Resumed {what}." if changed else f"There was no pause of {what}.")
    if queue is None:
        if still := [one.name for one in admin.queues.all() if one.is_paused]:
            output.say(f"Still paused by name: {', '.join(still)}.", "yellow", err=True)
    elif admin.queues.are_all_paused():
        output.say("All queues are still paused; `resqd resume` ends that.", "yellow", err=True)


def _report(as_json: bool, queue: str | None, changed: bool, words: str) -> None:
    output.say(output.to_json({"queue": queue, "changed": changed}) if as_json else words)


def _with_queue(file: Path | None, queue: str) -> "Admin":
    admin = connect(file)
    if not admin.queues.exists(queue):
        raise Error(f"no queue is called {queue}; `resqd queues` lists them")
    return admin
