"""The group of commands, and what they have in common.

Commands import what is slow (redis, structlog, rich) inside their functions, and so pay only for their own.
"""

import os
from textwrap import indent
from typing import Any

import click

from resqd.cli import check, daemon, delayed, demo, enqueue, failed, queues, status, workers
from resqd.cli.common import printable
from resqd.errors import ConfigError, Error
from resqd.version import VERSION

EX_CONFIG = 78


def _priority() -> str:
    """The prefix that makes a line an error in the journal, if that is where standard error goes."""
    stream = os.environ.get("JOURNAL_STREAM")
    return "<3>" if stream and stream == f"{os.fstat(2).st_dev}:{os.fstat(2).st_ino}" else ""


class App(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            click.echo(indent(f"resqd: {printable(str(error), keep_lines=True)}", _priority()), err=True)
            ctx.exit(EX_CONFIG if isinstance(error, ConfigError) else 1)


@click.group(cls=App, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, message="resqd %(version)s")
def app() -> None:
    """Run Resque-format jobs from Redis, in Python."""


for command in (
    *(daemon.run, daemon.reload, daemon.stop, check.check, enqueue.enqueue, demo.demo),
    *(status.status, queues.queues, queues.pause, queues.resume),
    *(workers.workers, workers.cancel, failed.failed, delayed.delayed),
):
    app.add_command(command)
