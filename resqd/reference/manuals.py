"""The man pages resqd(1) and resqd.toml(5)."""

import inspect
from collections.abc import Iterator

import click

from resqd.cli.app import app
from resqd.reference import roff
from resqd.reference.sections import INTRO, TOPICS, Key, entries

_SIGNALS = {
    "`TERM`, `INT`, `QUIT`": "Stop taking jobs, let running ones finish, and exit. "
    "A second `INT` skips the wait.",
    "`HUP`": "Reload the config and job code.",
    "`USR2`, `CONT`": "Pause and resume.",
}
_STATUSES = {
    "`0`": "Success.",
    "`1`": "A failure, such as an unreachable Redis.",
    "`2`": "A bad command line.",
    "`78`": "Bad config or job code.",
}
_VARIABLES = {
    "`RESQD_CONFIG`": "The config file, unless `--config` names one.",
    "`RESQD_REDIS_URL`": "Overrides `redis.url`.",
}
_FILES = {
    "`/etc/resqd.toml`": "The config file. Root and the group `resqd` can read it.",
    "`/etc/resqd/NAME.toml`": "The config file of the unit `resqd@NAME`.",
    "`/etc/resqd/jobs/`": "Job code, as first configured.",
    "`/var/lib/resqd/`, `/var/lib/resqd-NAME/`": "The units' state. Jobs run in the subfolder `home`.",
}


def command_page() -> str:
    blocks = [
        roff.heading("Synopsis"),
        roff.paragraph("`resqd` COMMAND [OPTIONS] [ARGS]..."),
        roff.heading("Description"),
        *_help(app),
        roff.paragraph("`resqd --version` prints the version, and every command takes `--help`."),
        roff.heading("Commands"),
        *_commands(click.Context(app, info_name="resqd")),
        *roff.items("Signals", _SIGNALS),
        *roff.items("Exit status", _STATUSES),
        *roff.items("Environment", _VARIABLES),
        *roff.items("Files", _FILES),
        *_see_also("`resqd.toml`(5)"),
    ]
    return roff.page("resqd", 1, "run Resque-format jobs from Redis, in Python", blocks)


def config_page() -> str:
    blocks = [roff.heading("Description"), roff.paragraph(INTRO)]
    blocks += [roff.item(topic, text) for topic, text in TOPICS.items()]
    blocks.append(roff.heading("Settings"))
    for entry in entries():
        blocks += [roff.subheading(entry.heading), roff.paragraph(entry.doc), *map(_key, entry.keys)]
    return roff.page("resqd.toml", 5, "the config file of resqd", [*blocks, *_see_also("`resqd`(1)")])


def _commands(parent: click.Context) -> Iterator[str]:
    group = parent.command
    if not isinstance(group, click.Group):
        return
    for name in group.list_commands(parent):
        if (command := group.get_command(parent, name)) and not command.hidden:
            context = click.Context(command, parent, name)
            yield roff.subheading(" ".join([context.command_path, *command.collect_usage_pieces(context)]))
            yield from _help(command)
            for option in command.params:
                if isinstance(option, click.Option) and (record := option.get_help_record(context)):
                    yield roff.item(f"`{record[0]}`", record[1])
            yield from _commands(context)


def _help(command: click.Command) -> Iterator[str]:
    for text in inspect.cleandoc(command.help or "").split("\n\n"):
        # In click's help, \b marks a paragraph that must not be rewrapped.
        yield roff.verbatim(text[2:]) if text.startswith("\b\n") else roff.paragraph(text)


def _key(key: Key) -> str:
    value = " (required)" if key.is_required else f" = {key.default}" if key.default else ""
    return roff.item(f"`{key.name}`{value}", key.doc + (f" Example: `{key.example}`" if key.example else ""))


def _see_also(page: str) -> list[str]:
    return [roff.heading("See also"), roff.paragraph(f"{page}, and the manual in `/usr/share/doc/resqd/`.")]
