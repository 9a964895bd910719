"""Options and helpers that several commands share."""

import os
from pathlib import Path

import click

from resqd import config


def _find_config(ctx: click.Context, _param: click.Parameter, named: str | None) -> Path | None:
    ctx.meta["config_is_named"] = bool(named or os.environ.get("RESQD_CONFIG"))
    return config.config_file(named)


# The command gets `file`: None if no file is named and the default one does not exist.
config_option = click.option(
    "--config",
    "-c",
    "file",
    type=click.Path(readable=False),
    metavar="FILE",
    callback=_find_config,
    help="The config file. Default: $RESQD_CONFIG, else /etc/resqd.toml.",
)


def printable(text: str, keep_lines: bool = False) -> str:
    """Other people's text, with nothing left in it that a terminal would obey."""
    return "".join(
        char
        if char.isprintable() or (keep_lines and char == "\n")
        else char.encode("unicode_escape").decode()
        for char in text
    )
