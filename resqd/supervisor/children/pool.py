"""One pool of one generation: keeps its template and the right number of workers alive."""

from collections.abc import Sequence

from resqd.config import Config
from resqd.errors import ConfigError
from resqd.ipc import messages
from resqd.ipc.messages import Failed, Message
from resqd.logs import log
from resqd.model.description import LoadedCode
from resqd.model.units import format_duration
from resqd.supervisor.children import launch
from resqd.supervisor.children.backoff import Backoff
from resqd.supervisor.children.child import Child
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.children.worker import WorkerHandle
from resqd.supervisor.state_dir import Run
from resqd.supervisor.threads import log_writer

_MOST_FORKS_ASKED = 16  # The template's socket holds only so many requests.


class Pool:
    def __init__(
        self, name: str, config: Config, run: Run, table: ProcessTable, earlier_modules: Sequence[str]
    ) -> None:
        self.name, self.settings, self._table = name, config.pool[name], table
        self.link = table.link(name)
        self.processes = self.settings.processes
        self.workers: list[WorkerHandle] = []
        self.code = LoadedCode()
        self.failure: ConfigError | None = None  # The latest, until a worker has started again.
        self.redis_failure: ConfigError | None = None
        self._start_timeout = config.daemon.start_timeout
        style = log_writer.style(config.log)
        self._recipe = launch.recipe(config, name, style, run.daemon, str(run.folder), earlier_modules)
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
                asked = sum(worker.pid is None for worker in self.workers)
                for _ in range(min(self.processes - len(self.workers), _MOST_FORKS_ASKED - asked)):
                    self.workers.append(
                        self._table.fork(self._template, self.name, self.settings.threads, self._hear)
                    )
        except OSError as error:
            self._fail(now, Failed(f"cannot start a process: {error}"))

    def dismiss(self) -> None:
        for worker in self.workers:
            worker.dismiss()
        if self._template:
            self._template.kill()

    def _hear(self, message: Message) -> None:
        match message:
            case messages.Loaded(code):
                self.code = code
            case messages.NoRedis(why):
                self.redis_failure = code_error(self.name, Failed(why))
            case messages.CannotPreload(why):
                log.info("pool.not_preloaded", pool=self.name, why=why)
                self._recipe.spec["preload"], self._expects_exit = "false", True

    def _start_template(self) -> None:
        self._template = self._table.spawn(*self._recipe, self.link.descriptors(), self._hear)
        self._expects_exit = False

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

    def _fail(self, now: float, error: Failed) -> None:
        if self._backoff.allows(now):  # Workers that fail together count once.
            delay = self._backoff.fail(now)
            fields = {"error": error.message, "backtrace": error.backtrace, "retry_in": delay}
            log.error("pool.failed", pool=self.name, **fields)
        self.failure = code_error(self.name, error)


def code_error(pool: str, error: Failed) -> ConfigError:
    return ConfigError("\n    ".join([f"pool {pool}: {error.message}", *error.backtrace]))


def start_timed_out(limit: float) -> str:
    return f"imports and start hooks took longer than daemon.start_timeout ({format_duration(limit)})"
