"""`--path`, `--queues` and `--concurrency`, which stand in for a config file."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from resqd import config
from resqd.cli.common import config_option
from resqd.errors import ConfigError

F = TypeVar("F", bound=Callable[..., Any])


def code_options(command: F) -> F:
    """The command gets `file`, and keywords for `Source.of`."""
    for option in (
        click.option("--concurrency", type=click.IntRange(1), metavar="N", help="Worker processes."),
        click.option("--queues", metavar="A,B", help="The queues to serve, in order."),
        click.option("--path", multiple=True, type=click.Path(), metavar="DIR", help="Where job code lives."),
        config_option,
    ):
        command = option(command)
    return command


class Source(NamedTuple):
    file: Path | None
    pool_keys: Mapping[str, object]

    @classmethod
    def of(cls, file: Path | None, path: tuple[str, ...], **more: object) -> "Source":
        if path and not click.get_current_context().meta["config_is_named"]:
            file = None  # The system's file is for the system's daemon.
        if not file and not path:
            raise ConfigError(f"{config.DEFAULT_FILE} does not exist; give --config FILE or --path DIR")
        keys = {"path": list(map(os.path.abspath, path)), **more}
        return cls(file, {key: value for key, value in keys.items() if value})

    def load(self) -> config.Config:
        loaded = config.load(self.file)
        if not self.pool_keys:
            return loaded
        pool, *others = loaded.pool
        if others:
            raise ConfigError(f"{self.file} has several pools, so set {min(self.pool_keys)} there")
        return config.load(self.file, {("pool", pool, key): value for key, value in self.pool_keys.items()})
