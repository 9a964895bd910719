"""One reading of the config file, and the pools that run on it. A reload builds the next beside it."""

from dataclasses import fields
from functools import cached_property

from resqd.config import Config
from resqd.errors import ConfigError
from resqd.supervisor.children.pool import Pool
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.review import Review
from resqd.supervisor.state_dir import Run


class Generation:
    def __init__(
        self, config: Config, run: Run, table: ProcessTable, previous: "Generation | None" = None
    ) -> None:
        if previous:
            _refuse_fixed_changes(previous.config, config)
        self.config: Config = config
        modules = [module for pool in previous.pools for module in pool.code.modules] if previous else []
        self.pools: list[Pool] = [Pool(name, config, run, table, modules) for name in config.pool]

    @property
    def is_ready(self) -> bool:
        return all(pool.is_ready for pool in self.pools)

    @property
    def failure(self) -> ConfigError | None:
        failure = next((pool.failure for pool in self.pools if pool.failure), None)
        return failure or (self.review.error() if self.is_ready else None)

    @cached_property
    def review(self) -> Review:
        """Only for a generation that has been ready, since it needs the code of every pool."""
        return Review(self.config, {pool.name: pool.code for pool in self.pools})

    @property
    def redis_failure(self) -> ConfigError | None:
        """A virtualenv has its own Python and TLS library, which may fail where the supervisor's work."""
        return next((pool.redis_failure for pool in self.pools if pool.redis_failure), None)

    def step(self, now: float) -> None:
        for pool in self.pools:
            pool.step(now)

    def dismiss(self) -> None:
        for pool in self.pools:
            pool.dismiss()


def _refuse_fixed_changes(old: Config, new: Config) -> None:
    fixed = [("redis", item.name) for item in fields(old.redis) if item.metadata]
    for section, key in [*fixed, ("daemon", "state_dir"), ("daemon", "pid_file")]:
        if getattr(getattr(old, section), key) != getattr(getattr(new, section), key):
            raise ConfigError(
                f"{new.file}: {section}.{key} cannot change on reload; restart resqd to apply it"
            )
