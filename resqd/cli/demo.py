"""`resqd demo`."""

from pathlib import Path

import click

from resqd.cli.common import config_option


@click.command()
@config_option
def demo(file: Path | None) -> None:
    """Show sample jobs running on a private, throwaway Redis.

    It reads no config file and touches no other Redis. On a terminal it runs until Ctrl-C; without one
    it ends by itself.
    """
    from resqd.demo.show import run

    run()
