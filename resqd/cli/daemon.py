"""`resqd run`, `resqd reload` and `resqd stop`."""

import sys
from pathlib import Path
from typing import Any

import click

from resqd.cli.code_options import Source, code_options
from resqd.cli.common import config_option
from resqd.errors import ConfigError
from resqd.ipc import control, messages


@click.command()
@code_options
def run(file: Path | None, **options: Any) -> None:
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

    source = Source.of(file, **options)
    main.run(source.load, source.pool_keys)


@click.command()
@config_option
def reload(file: Path | None) -> None:
    """Reload the config and job code, and wait until that is done.

    If it fails, the daemon keeps working on the old ones and this exits with 78 and the reason.
    """
    if error := control.ask(file, messages.Reload()).error:
        raise ConfigError(f"reload failed: {error}")
    click.echo("Reloaded.")


@click.command()
@config_option
def stop(file: Path | None) -> None:
    """Stop the daemon, and wait until its running jobs have finished."""
    control.ask(file, messages.Stop())
    click.echo("Stopped.")
