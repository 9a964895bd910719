"""One pool of one generation: keeps its template and the right number of workers alive."""

from collections.abc import Sequence

from resqd import ipc
from resqd.config import Config
from resqd.errors import ConfigError
from resqd.logs import log
from resqd.model.units import format_duration
from resqd.supervisor.children import launch
from resqd.supervisor.children.backoff import Backoff
from resqd.supervisor.children.child import Child
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.children.worker import WorkerHandle
from resqd.supervisor.review import LoadedCode
from resqd.supervisor.threads import log_writer


class Pool:
    def __init__(self, name: str, config: Config, crew: ProcessTable, earlier_modules: Sequence[str]) -> None:
        self.name, self.settings, self._crew = name, config.pool[name], crew
        self.wake_pipe = crew.wake_pipe(name)
        self.processes = self.settings.processes
        self.workers: list[WorkerHandle] = []
        self.code = LoadedCode({}, [], [])
        self.failure: ConfigError | None = None  # The latest, until a worker has started again.
        self.redis_failure: ConfigError | None = None
        self._start_timeout = config.daemon.start_timeout
        self._recipe = launch.recipe(
            config, name, log_writer.style(config.log), crew.daemon, str(crew.run_dir), earlier_modules
        )
        self._template: Child | None = None
        self._expects_exit = False
        self._backoff = Backoff()

    @property
    def is_ready(self) -> bool:
        return sum(worker.is_ready for worker in self.workers) >= self.processes

    def step(self, now: float) -> None:
        self._review(now)
        if not self._backoff.allows(now):
            return
        try:
            if self._template is None:
                self._start_template()
            elif self._template.is_ready:
                for _ in range(self.processes - len(self.workers)):
                    self.workers.append(
                        self._crew.fork(self._template, self.name, self.settings.threads, self.hear)
                    )
        except OSError as error:
            self._fail(now, {"message": f"cannot start a process: {error}", "backtrace": []})

    def dismiss(self) -> None:
        for worker in self.workers:
            worker.dismiss()
        if self._template:
            self._template.kill()

    def hear(self, message: ipc.Message) -> None:
        if message["kind"] == "loaded":
            self.code = LoadedCode.of(message)
        elif message["kind"] == "no_redis":
            self.redis_failure = code_error(self.name, message)
        elif message["kind"] == "cannot_preload":
            log.info("pool.not_preloaded", pool=self.name, why=message["why"])
            self._recipe.spec["preload"], self._expects_exit = "false", True

    def _start_template(self) -> None:
        template = Child(self._crew.loop, self.hear)
        self._crew.execute(template, *self._recipe, self.wake_pipe.descriptors())
        self._template, self._expects_exit = template, False

    def _review(self, now: float) -> None:
        for child in [self._template, *self.workers]:
            if child and not child.is_ready and now > child.born + self._start_timeout:
                child.kill(start_timed_out(self._start_timeout))
        if self._template and self._template.ending:
            if not self._expects_exit:
                self._fail(now, self._template.last_words("the template"))
            self._template = None
        for worker in [worker for worker in self.workers if not worker.is_serving]:
            if worker.is_ready or worker.ending:
                self.workers.remove(worker)
                died_young = worker.is_crashed and now < worker.born + 1 and not worker.has_worked
                if not worker.is_ready or worker.error or died_young:
                    self._fail(now, worker.last_words("a starting worker"))
        if self.failure and self.is_ready:
            self.failure = None

    def _fail(self, now: float, error: ipc.Message) -> None:
        if self._backoff.allows(now):  # Workers that fail together count once.
            delay = self._backoff.fail(now)
            fields = {"error": error["message"], "backtrace": error["backtrace"], "retry_in": delay}
            log.error("pool.failed", pool=self.name, **fields)
        self.failure = code_error(self.name, error)


def code_error(pool: str, error: ipc.Message) -> ConfigError:
    return ConfigError("\n    ".join([f"pool {pool}: {error['message']}", *error["backtrace"]]))


def start_timed_out(limit: float) -> str:
    return f"imports and start hooks took longer than daemon.start_timeout ({format_duration(limit)})"
