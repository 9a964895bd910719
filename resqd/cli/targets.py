"""Learns the options that a job's own code gives it, for `resqd enqueue`."""

from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from resqd.api.pipeline import Target
from resqd.cli import output
from resqd.config import Config
from resqd.errors import ConfigError, Error
from resqd.ipc import control, messages
from resqd.model.delivery import Options
from resqd.model.description import LoadedCode


class Targets:
    """A running daemon knows its jobs. Without one, the code is loaded."""

    def __init__(self, file: Path | None, config: Config) -> None:
        self._file, self._config = file, config
        self._own = cache(self._as_declared)

    def find(self, name: str, options: Options) -> Target:
        target, problem = self._own(name)
        if problem and "queue" not in options and not self._config.queue_for(name):
            raise ConfigError(f"cannot tell the queue of {name}, so give --queue: {problem}")
        return target.using(options)

    def _as_declared(self, name: str) -> tuple[Target, ConfigError | None]:
        """Also returns why the job's code could not be read, if so."""
        with suppress(Error):
            if found := control.ask(self._file, messages.Describe(name), timeout=2).job:
                return Target.described(name, found), None
        from resqd.supervisor.review import Review

        pools, problem = self._loaded
        description = Review(self._config, pools).describe(name)
        if problem and not description.origin:
            output.say(
                f"The job code cannot be loaded, so any options of {name}'s own are left out.", err=True
            )
            return Target.described(name, description), problem
        return Target.described(name, description), None

    @cached_property
    def _loaded(self) -> tuple[dict[str, LoadedCode], ConfigError | None]:
        from resqd.supervisor.children.inspection import inspect

        pools, problem, seen = {}, None, []
        for pool in self._config.pool:
            if ((code := self._config.code(pool)).path or code.modules) and code not in seen:
                seen.append(code)
                try:
                    pools[pool] = inspect(self._config, pool).code
                except ConfigError as error:
                    problem = error
        return pools, problem
