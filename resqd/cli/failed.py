"""`resqd failed`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from resqd.cli import operating, output
from resqd.cli.operating import Listing, basics, connect, failure_filter, matching
from resqd.cli.output import Cell
from resqd.errors import Error
from resqd.model import display

if TYPE_CHECKING:
    from resqd.admin import Failure, Group


@click.group(cls=Listing)
def failed() -> None:
    """Look at failed jobs, and retry or remove them.

    \b
    Examples:
      resqd failed summary --since 2h
      resqd failed show --error ConnectionError
      resqd failed retry --job Billing::Charge --error ConnectionError --dry-run
      resqd failed remove --all
    """


@failed.command("list")
@basics
@failure_filter
@operating.limit_option
def list_(file: Path | None, as_json: bool, limit: int, **conditions: Any) -> None:
    """List failures, newest first. The default."""
    found = connect(file).failed.find(matching(conditions))
    output.show(found, as_json, "ref failed job id queue error", _failure_row, "No failures.", limit)


@failed.command()
@basics
@failure_filter
@operating.limit_option
def summary(file: Path | None, as_json: bool, limit: int, **conditions: Any) -> None:
    """Count failures by job and exception, with each group's latest message."""
    with output.progress("Read") as progress:
        groups = connect(file).failed.summary(matching(conditions), progress)
    output.show(groups, as_json, "count job first last error", _group_row, "No failures.", limit)


@failed.command()
@basics
@operating.ref_argument
@failure_filter
def show(file: Path | None, as_json: bool, **conditions: Any) -> None:
    """Show a failure with its backtrace: the one with that REF, or the newest that matches."""
    with output.progress("Search") as progress:
        failure = next(connect(file).failed.find(matching(conditions), progress), None)
    if failure is None:
        raise Error(
            f"no failure has the ref {conditions['ref']}" if conditions["ref"] else "no failure matches"
        )
    if as_json:
        click.echo(output.to_json(failure))
        return
    facts = {
        "Job": display.job_name(failure.job),
        "Arguments": display.arguments(failure.args),
        "Id": failure.id,
        "Attempt": failure.attempt,
        "Queue": failure.queue,
        "Priority": failure.priority,
        "Failed": failure.failed_at
        and f"{display.exact(failure.failed_at)}, {display.relative(failure.failed_at)}",
        "Worker": failure.worker,
        "Retried": "by resque-web" if failure.is_retried else None,
        "Ref": failure.ref,
    }
    output.say("\n".join(f"{name:11}{value}" for name, value in facts.items() if value not in (None, "")))
    output.say(f"\n{_error(failure)}", "red")
    for frame in failure.backtrace:
        output.say(f"  {frame}")


@failed.command()
@basics
@failure_filter
@operating.bulk
def retry(file: Path | None, **given: Any) -> None:
    """Move one failure, by its REF, or all that match back to their queues.

    They keep their priorities and start again at attempt 1. It is safe to interrupt.
    """
    operating.change(connect(file).failed.retry, ("retry", "Retried"), "failure", **given)


@failed.command()
@basics
@failure_filter
@operating.bulk
def remove(file: Path | None, **given: Any) -> None:
    """Delete one failure, by its REF, or all that match."""
    operating.change(connect(file).failed.remove, ("remove", "Removed"), "failure", **given)


def _error(failure: "Failure") -> str:
    return ": ".join(filter(None, [failure.exception, failure.error]))


def _failure_row(failure: "Failure") -> list[Cell]:
    error = f"{'(retried) ' if failure.is_retried else ''}{_error(failure)}"
    return [
        failure.ref,
        display.relative(failure.failed_at),
        display.job_name(failure.job),
        failure.id,
        failure.queue,
        error,
    ]


def _group_row(group: "Group") -> list[Cell]:
    first, last = display.relative(group.first_at), display.relative(group.latest.failed_at)
    return [group.count, display.job_name(group.job), first, last, _error(group.latest)]
