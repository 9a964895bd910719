"""`resqd enqueue`."""

import json
from pathlib import Path
from typing import IO, NoReturn

import click

from resqd import config
from resqd.cli.common import config_option, printable
from resqd.cli.operating import explained
from resqd.model import display, units
from resqd.model.delivery import Options


@click.command(context_settings={"ignore_unknown_options": True})
@config_option
@click.argument("name", required=False)
@click.argument("args", nargs=-1, metavar="[ARG]...")
@click.option("--queue", metavar="NAME", help="Default: the job's own queue.")
@click.option("--priority", type=int, metavar="N", help="Highest first; negative ones run after plain jobs.")
@click.option(
    "--in",
    "--delay",
    "delay",
    type=explained(units.delay),
    metavar="DURATION",
    help='Run it after this long, such as "10m".',
)
@click.option(
    "--at", type=explained(units.moment), metavar="TIME", help="Run it at this time, in ISO 8601 with a zone."
)
@click.option(
    "--unique/--no-unique",
    default=None,
    help="Do nothing if a unique job with these arguments is already there.",
)
@click.option(
    "--file", "lines", type=click.File("rb"), help="Read jobs from JSON Lines; - is standard input."
)
def enqueue(
    file: Path | None, name: str | None, args: tuple[str, ...], lines: IO[bytes] | None, **given: object
) -> None:
    """Enqueue a job. Each ARG is read as JSON, or else as text.

    The options that the job's code gives it hold, unless others are given here.

    With --file, each line is a list of arguments for NAME, or an object with "class" and "args" and any of
    "queue", "priority", "delay", "at" and "unique". If one is bad, none is enqueued.

    \b
    Examples:
      resqd enqueue Reports::Monthly 42 2026-12
      resqd enqueue mail.send '{"to": "ops@example.com"}' --priority 10 --in 5m
      seq -f '[%g]' 1000 | resqd enqueue Reports::Monthly --file -
      resqd enqueue --file jobs.jsonl
    """
    from resqd.api.client import Client
    from resqd.cli.job_lines import JobLines
    from resqd.cli.targets import Targets
    from resqd.store import Server

    loaded = config.load(file)
    options: Options = {key: value for key, value in given.items() if value is not None}  # type: ignore[assignment]
    client, targets = Client.from_server(Server(loaded.redis)), Targets(file, loaded)
    if lines and not args:
        total, added = JobLines(name, options, targets.find).enqueue(lines, client)
        already = f"; {total - added:,} of the unique ones were already there" if added < total else ""
        click.echo(f"Enqueued {display.count(added, 'job')}{already}.")
        return
    if lines or name is None:
        raise click.UsageError("give either a job's NAME and its arguments, or --file")
    try:
        target = targets.find(name, options)
        added = client.send(target, [[_argument(arg) for arg in args]])
    except (TypeError, ValueError) as error:
        raise click.UsageError(printable(str(error))) from None
    queue = target.delivery.queue
    click.echo(printable(f"Enqueued {name} on {queue}." if added else f"{name} is already there."))


def _argument(text: str) -> object:
    def refuse(_constant: str) -> NoReturn:
        raise ValueError

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError):
        # click lets unknown options through so that negative numbers can pass, so refuse the others here.
        if text.startswith("--"):
            raise click.UsageError(f"no such option: {text} (as an argument: '\"{text}\"')") from None
        return text
