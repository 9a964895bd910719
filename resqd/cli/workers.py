"""`resqd workers` and `resqd cancel`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from resqd.cli import output
from resqd.cli.operating import basics, connect
from resqd.cli.output import Cell, Paint
from resqd.model import display

if TYPE_CHECKING:
    from resqd.admin import RunningJob, Worker


@click.command()
@basics
@click.option("--all", "everyone", is_flag=True, help="List every worker, idle ones too.")
@click.option("--stack", metavar="ID", help="Show where the running job with this id is.")
def workers(file: Path | None, as_json: bool, everyone: bool, stack: str | None) -> None:
    """List the running jobs on every host, the longest running first.

    \b
    Examples:
      resqd workers
      resqd workers --stack 5e1f0c7a92d4-18-0
    """
    admin = connect(file)
    if stack is not None:
        frames = admin.workers.stack(stack)
        output.say(
            output.to_json(frames) if as_json else "\n".join(frames) or "It is not in the job's own code."
        )
    elif everyone:
        output.show(admin.workers.all(), as_json, "worker doing", _worker_row, "There are no workers.")
    else:
        header = "id job queue host attempt elapsed arguments"
        output.show(admin.workers.running(), as_json, header, _job_row, "No job is running.")


@click.command()
@basics
@click.argument("id")
def cancel(file: Path | None, as_json: bool, id: str) -> None:
    """Cancel a running, queued or delayed job, from any host.

    It is recorded as failed with resqd.Cancelled, and not retried. `resqd workers` lists the ids.

    \b
    Example:
      resqd cancel 5e1f0c7a92d4-18-0
    """
    done = connect(file).cancel(id)
    words = f"Cancelled {display.job_name(done.job.job)} ({id}), which was {done.was}."
    output.say(output.to_json(done) if as_json else words)
    if not done.has_stopped:
        output.say("It has not stopped yet, and will be killed once its process has no other job.", err=True)


def _job_row(job: "RunningJob") -> list[Cell]:
    name, elapsed = display.job_name(job.job), display.span(job.elapsed)
    return [job.id, name, job.queue, job.host, job.attempt, elapsed, display.arguments(job.args)]


def _worker_row(worker: "Worker") -> list[Cell]:
    if worker.is_silent:
        return [worker.id, Paint("silent", "red")]
    job = worker.job
    return [worker.id, f"{display.job_name(job.job)}, for {display.span(job.elapsed)}" if job else "idle"]
