"""What the operating commands share: their options, and how they make a bulk change."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from resqd import config
from resqd.cli import output
from resqd.cli.common import config_option
from resqd.errors import Error
from resqd.model import display

if TYPE_CHECKING:
    from resqd.admin import Admin, Change, Entry, Filter, Progress

F = TypeVar("F", bound=Callable[..., None])


class Listing(click.Group):
    """A group whose `list` runs when no command is named, and that takes --config before its command too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args else ""
        at = 2 if first in ("--config", "-c") else int(first.startswith("--config="))
        if args[at:] and not args[at].startswith("-"):
            args = [args[at], *args[:at], *args[at + 1 :]]
        elif first not in ctx.help_option_names:
            args = ["list", *args]
        return super().parse_args(ctx, args)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def explained(parse: Callable[[str], object]) -> Callable[[str], object]:
    """A parser as an option's type. Older click would drop a ValueError's message."""

    def convert(given: str) -> object:
        try:
            return parse(given)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return convert


def _text(given: str) -> str:
    if not given:  # An unset shell variable must not match everything.
        raise ValueError("expected some text")
    return given


def _condition(name: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(name, type=explained(_text), metavar=metavar, help=help)


basics = _together(config_option, click.option("--json", "as_json", is_flag=True, help="Print JSON."))
limit_option = click.option(
    "--limit", type=click.IntRange(0), default=50, metavar="N", help="The most to list, or 0. Default: 50."
)
job_filter = _together(
    _condition("--job", "NAME", "Only this job."),
    _condition("--id", "ID", "Only jobs with this id."),
    _condition("--search", "TEXT", "Only those that hold this text anywhere, such as in an argument."),
)
delayed_filter = _together(job_filter, _condition("--queue", "NAME", "Only those of this queue."))
failure_filter = _together(
    delayed_filter,
    _condition("--error", "TEXT", "Only those with this text in their exception or message."),
    _condition("--since", "WHEN", 'Only those since, such as "2h" or an ISO time.'),
)
ref_argument = click.argument("ref", type=explained(_text), required=False)
dry_run_option = click.option("--dry-run", is_flag=True, help="Only count what would change.")
bulk = _together(
    ref_argument, click.option("--all", "everything", is_flag=True, help="Every one."), dry_run_option
)


def connect(file: Path | None) -> "Admin":
    from resqd.admin import Admin

    return Admin.from_settings(config.load(file).redis, file)


def matching(conditions: dict[str, Any]) -> "Filter":
    from resqd.admin import Filter

    try:
        return Filter.parse(conditions)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--since") from None


def job_cells(job: "Entry") -> list[output.Cell]:
    """For the columns job, id, priority, attempt and arguments."""
    priority = None if job.priority is None else f"{job.priority}"
    return [display.job_name(job.job), job.id, priority, job.attempt, display.arguments(job.args)]


def change(
    act: Callable[["Filter", bool, "Progress | None"], "Change"],
    verbs: tuple[str, str],
    noun: str,
    *,
    as_json: bool,
    everything: bool,
    dry_run: bool,
    **conditions: Any,
) -> None:
    """`verbs` is such as ("retry", "Retried")."""
    where = matching(conditions)
    if not (where or everything):
        raise click.UsageError(
            f"say which {noun}s to {verbs[0]}, with a REF, a filter such as --job, or --all"
        )
    with output.progress(verbs[0].capitalize()) as progress:
        done = act(where, dry_run, progress)
    if where.ref and not (done.count or done.skipped):
        raise Error(f"no {noun} has the ref {where.ref}; it may have gone since it was listed")
    if as_json:
        click.echo(output.to_json(vars(done) | {"dry_run": dry_run}))
    else:
        output.say(f"{f'Would {verbs[0]}' if dry_run else verbs[1]} {display.count(done.count, noun)}.")
    if done.skipped:
        raise Error(f"left {display.count(done.skipped, noun)}: unreadable, or retried by resque-web already")
