"""The job systems that resqd is compared with, each at its best on two cores."""

from . import install
from .contender import Contender
from .stage import APPS, Setup

NODE = {"NODE_PATH": str(install.NODE / "node_modules"), "NODE_ENV": "production"}


class PythonPeer(Contender):
    pins = install.PYPI

    def install(self):
        self.python = install.from_pypi(self.pins)
        return self.pins[self.key]

    def script(self, name, *words):
        return [self.python.with_name(name), *words]


class NodePeer(Contender):
    def install(self):
        install.from_npm()
        return install.NPM[self.key]

    def workers(self, stage):
        return [["node", APPS / "main.js", self.key, "work"]] * stage.setup.processes

    def producer(self):
        return ["node", APPS / "main.js", self.key]


class Sidekiq(Contender):
    def __init__(self, name, codename, drivers, **tuning):
        super().__init__(name, **tuning)
        self.codename, self.drivers = codename, drivers

    def install(self):
        self.root = install.from_debian(self.codename, ["ruby-sidekiq", *self.drivers])
        self.ruby, self.environment = install.ruby_in(self.root)
        gem = next(self.root.glob("usr/share/rubygems-integration/all/gems/sidekiq-*"))
        return f"({gem.name.removeprefix('sidekiq-')})"

    def workers(self, stage):
        options = ["-e", "production", "-r", APPS / "sidekiq_app.rb", "-c", stage.setup.threads]
        return [[*self.ruby, self.root / "usr/bin/sidekiq", *options]] * stage.setup.processes

    def producer(self):
        return [*self.ruby, APPS / "sidekiq_app.rb"]


class Huey(PythonPeer):
    def workers(self, stage):
        setup = stage.setup
        quiet = ["--quiet"] if setup.log_level == "warning" else []
        consumer = self.script("huey_consumer", "huey_app.huey", "--no-periodic", *quiet)
        if setup.threads == 1:
            return [[*consumer, "-k", "process", "-w", setup.processes]]
        return [[*consumer, "-k", "thread", "-w", setup.threads]] * setup.processes


class Dramatiq(PythonPeer):
    def workers(self, stage):
        return [
            self.script("dramatiq", "dramatiq_app", "-p", stage.setup.processes, "-t", stage.setup.threads)
        ]


class Celery(PythonPeer):
    def workers(self, stage):
        setup = stage.setup
        worker = self.script("celery", "-A", "celery_app", "worker", "--loglevel", setup.log_level)
        worker += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        if setup.fresh_process:
            return [[*worker, "--concurrency", setup.processes, "--max-tasks-per-child", 1]]
        pool = ["--pool", "solo"] if setup.threads == 1 else ["--pool", "threads", "-c", setup.threads]
        return [[*worker, *pool, "--hostname", f"worker{n}"] for n in range(setup.processes)]


class RQ(PythonPeer):
    def workers(self, stage):
        return [[self.python, APPS / "rq_app.py"]] * stage.setup.processes


class AsyncPeer(PythonPeer):
    """It runs every job as a coroutine, on uvloop."""

    def producer(self):
        return [self.python, APPS / "produce_async.py", f"{self.key}_app"]


class Taskiq(AsyncPeer):
    def workers(self, stage):
        setup = stage.setup
        worker = self.script("taskiq", "worker", "taskiq_app:broker", "--workers", setup.processes)
        worker += ["--log-level", setup.log_level.upper(), "--no-parse", "--max-async-tasks", setup.threads]
        more = ["--max-tasks-per-child", 1] if setup.fresh_process else ["--max-prefetch", 100]
        return [[*worker, *more]]


class SAQ(AsyncPeer):
    pins = install.PYPI_FOR_SAQ

    def workers(self, stage):
        return [[self.python, APPS / "saq_app.py"]] * stage.setup.processes


class Streaq(AsyncPeer):
    def workers(self, stage):
        return [self.script("streaq", "run", "streaq_app:worker", "--workers", stage.setup.processes)]


class BareLoop(Contender):
    """The job's body with no queue at all: the ceiling for CPU-bound work."""

    def workers(self, stage):
        program = "async_body.py" if stage.setup.coroutines else "body.py"
        return [[self.python, APPS / program]] * stage.setup.processes

    def fill(self, stage):
        pass


NODE_WAITING = {
    "coroutines": Setup(50_000, 2, 1_000),
    "http": Setup(30_000, 2, 1_000),
    "crowd": Setup(90_000, 2, 10_000),
    "waiting": Setup(25_000, 2, 100),
}
# While Redis is near, three single threads match or beat two processes of 5 to 25.
SIDEKIQ = {
    "quiet": Setup(40_000, 3),
    "logged": Setup(30_000, 3),
    "distant": Setup(20_000, 2, 25),
    "bulk": Setup(80_000),
    # It has no coroutines, and a thousand threads only slow it down.
    "coroutines": Setup(20_000, 2, 200),
    "http": Setup(10_000, 2, 100),
    "waiting": Setup(20_000, 2, 100),
}

# Each Setup is (jobs, processes, threads), and the best of several tried. A third process often wins because
# it runs while the others wait for Redis; so do more threads when Redis is far away.
PEERS = [
    # One process beats two, which would fight Redis for the second core.
    NodePeer(
        "BullMQ",
        NODE,
        quiet=Setup(50_000, 1, 100),
        logged=Setup(50_000, 1, 100),
        priority=Setup(50_000, 1, 100),
        distant=Setup(30_000, 1, 200),
        cpu=Setup(2_000, 2, 20),
        bulk=Setup(20_000),
        **NODE_WAITING,
    ),
    NodePeer(
        "node-resque",
        NODE,
        quiet=Setup(40_000, 2, 200),
        logged=Setup(40_000, 2, 200),
        distant=Setup(25_000, 2, 500),
        cpu=Setup(2_000, 2, 10),
        bulk=Setup(15_000),
        **NODE_WAITING,
    ),
    Sidekiq("Sidekiq 6", "bookworm", ["ruby-hiredis"], **SIDEKIQ),
    Sidekiq("Sidekiq 7", "trixie", [], **SIDEKIQ),
    Huey(
        "Huey",
        quiet=Setup(12_000, 4),
        logged=Setup(8_000, 4),
        priority=Setup(10_000, 4),
        distant=Setup(8_000, 3, 32),
        cpu=Setup(2_000, 3),
    ),
    # With its default prefetch of two a thread it often sleeps beside a full queue.
    Dramatiq(
        "Dramatiq",
        {"dramatiq_queue_prefetch": "256"},
        quiet=Setup(12_000, 3),
        logged=Setup(10_000, 3),
        distant=Setup(10_000, 2, 32),
        cpu=Setup(2_000, 2, 4),
    ),
    # The solo pool saves the hop from a parent process to its children.
    Celery(
        "Celery",
        quiet=Setup(3_000, 3),
        logged=Setup(2_500, 3),
        distant=Setup(1_500, 8),
        fork=Setup(20),
        waiting=Setup(4_000, 2, 100),
        bulk=Setup(2_000),
    ),
    # It forks for each job only in the row that asks for that.
    RQ(
        "RQ",
        quiet=Setup(1_000, 3),
        logged=Setup(1_000, 3),
        distant=Setup(300, 12),
        cpu=Setup(600, 3),
        fork=Setup(200, 4),
        bulk=Setup(10_000),
    ),
    Taskiq(
        "taskiq",
        quiet=Setup(12_000, 2, 100),
        logged=Setup(10_000, 2, 100),
        distant=Setup(10_000, 2, 200),
        cpu=Setup(2_000, 2, 10),
        fork=Setup(20, 4),
        coroutines=Setup(20_000, 2, 300),  # More at once is no faster.
        waiting=Setup(15_000, 2, 100),
    ),
    SAQ(
        "SAQ",
        quiet=Setup(6_000, 2, 30),
        logged=Setup(5_000, 2, 30),
        distant=Setup(5_000, 2, 90),
        cpu=Setup(2_000, 2, 10),
        waiting=Setup(6_000, 2, 100),
    ),
    Streaq(
        "streaq",
        quiet=Setup(5_000, 2, 100),
        logged=Setup(5_000, 2, 100),
        priority=Setup(5_000, 2, 100),
        distant=Setup(5_000, 2, 100),
        cpu=Setup(2_000, 2, 10),
        coroutines=Setup(6_000, 2, 200),
        http=Setup(5_000, 2, 200),
        waiting=Setup(5_000, 2, 100),
    ),
    BareLoop("bare loop", http=Setup(80_000, 2, 1_000)),
]
