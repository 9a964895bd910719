"""`resqd delayed`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from resqd.cli import operating, output
from resqd.cli.operating import Listing, basics, connect, delayed_filter
from resqd.cli.output import Cell
from resqd.model import display

if TYPE_CHECKING:
    from resqd.admin import ScheduleStatus


@click.group(cls=Listing)
def delayed() -> None:
    """Look at delayed jobs, waiting retries and schedules.

    \b
    Examples:
      resqd delayed --queue mail
      resqd delayed run --job Webhooks::Deliver
      resqd delayed remove 1803891600-9f3a1c07be
      resqd delayed schedules
    """


@delayed.command("list")
@basics
@delayed_filter
@operating.limit_option
def list_(file: Path | None, as_json: bool, limit: int, **conditions: Any) -> None:
    """List delayed jobs and waiting retries, soonest first. The default."""
    output.show(
        connect(file).delayed.find(operating.matching(conditions)),
        as_json,
        "ref due queue job id priority attempt arguments error",
        lambda job: [
            job.ref,
            display.relative(job.due),
            job.queue,
            *operating.job_cells(job),
            job.error or "",
        ],
        "No delayed jobs.",
        limit,
    )


@delayed.command()
@basics
@delayed_filter
@operating.bulk
def run(file: Path | None, **given: Any) -> None:
    """Move one job, by its REF, or all that match to their queues now."""
    operating.change(connect(file).delayed.run, ("enqueue", "Enqueued"), "job", **given)


@delayed.command()
@basics
@delayed_filter
@operating.bulk
def remove(file: Path | None, **given: Any) -> None:
    """Delete one job, by its REF, or all that match."""
    operating.change(connect(file).delayed.remove, ("remove", "Removed"), "job", **given)


@delayed.command()
@basics
def schedules(file: Path | None, as_json: bool) -> None:
    """List the running daemons' schedules, with their last and next runs."""
    header, empty = "schedule job queue last next when description", "No running daemon has a schedule."
    output.show(connect(file).schedules(), as_json, header, _schedule_row, empty)


def _schedule_row(schedule: "ScheduleStatus") -> list[Cell]:
    runs = display.relative(schedule.last_run), display.relative(schedule.next_run)
    return [schedule.name, schedule.job, schedule.queue, *runs, schedule.when, schedule.description or ""]
