"""`resqd run`, `resqd reload` and `resqd stop`."""

import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import click

from resqd import config, control
from resqd.cli.common import config_option
from resqd.errors import ConfigError


@click.command()
@config_option
@click.option(
    "--path", multiple=True, type=click.Path(), metavar="DIR", help="Where job code lives. May be repeated."
)
@click.option("--queues", metavar="A,B", help="The queues to serve, in order.")
@click.option("--concurrency", type=click.IntRange(1), metavar="N", help="The number of worker processes.")
def run(file: Path | None, path: tuple[str, ...], queues: str | None, concurrency: int | None) -> None:
    """Run the daemon in the foreground.

    With --path it needs no config file, and reads one only if it is named.

    \b
    Examples:
      resqd run --config resqd.toml
      resqd run --path . --queues critical,default --concurrency 4
    """
    # structlog would import rich, for tracebacks that the supervisor never prints: 5 MB and 35 ms.
    sys.modules["rich"] = None  # type: ignore[assignment]
    from resqd.supervisor import main

    is_named = click.get_current_context().meta["config_is_named"]
    if file is None and not path:
        raise ConfigError(
            f"{config.DEFAULT_FILE} does not exist; name a file with --config, or job code with --path"
        )
    options = {
        "path": [os.path.abspath(folder) for folder in path],
        "queues": queues,
        "concurrency": concurrency,
    }
    given = {key: value for key, value in options.items() if value}
    main.run(partial(_load, file if is_named or not path else None, given), given)


def _load(file: Path | None, options: Mapping[str, object]) -> config.Config:
    loaded = config.load(file)
    if options and len(loaded.pool) > 1:
        raise ConfigError(f"{file} has several pools, so --{min(options)} is ambiguous; set it in the file")
    return (
        config.load(file, {("pool", min(loaded.pool), key): options[key] for key in options})
        if options
        else loaded
    )


@click.command()
@config_option
def reload(file: Path | None) -> None:
    """Reload the config and job code, and wait until that is done.

    If it fails, the daemon keeps working on the old ones and this exits with 78 and the reason.
    """
    if error := control.ask(file, "reload")["error"]:
        raise ConfigError(f"reload failed: {error}")
    click.echo("Reloaded.")


@click.command()
@config_option
def stop(file: Path | None) -> None:
    """Stop the daemon, and wait until its running jobs have finished."""
    control.ask(file, "stop")
    click.echo("Stopped.")
