"""The rows of the comparison, and what resqd must reach in each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from . import trials
from .stage import Setup

PYTHON_PEERS = ("Huey", "Dramatiq", "Celery", "RQ")
ALL_PEERS = ("BullMQ", "node-resque", "Sidekiq", *PYTHON_PEERS)


@dataclass(frozen=True)
class Measure:
    """One figure of a trial. With `against`, the target is a ratio to the best of those contenders."""

    title: str
    figure: str = "rate"
    unit: str = "jobs/s"
    at_least: float | None = None
    at_most: float | None = None
    against: tuple = ()


@dataclass(frozen=True)
class Row:
    trial: Callable
    measures: list
    peers: tuple = ALL_PEERS
    default: Setup = Setup()  # noqa: RUF009 (frozen)
    imposed: dict | None = None

    def setup(self, tuned, **overrides):
        return replace(tuned or self.default, **(self.imposed or {}) | overrides)


ROWS = {
    "quiet": Row(trials.drain, [Measure("No-op jobs, per-job logs off", at_least=8, against=ALL_PEERS)]),
    "logged": Row(
        trials.drain,
        [Measure("No-op jobs, a log line per job", at_least=5, against=ALL_PEERS)],
        imposed={"log_level": "info"},
    ),
    "priority": Row(
        trials.drain,
        [Measure("From a priority queue", at_least=5, against=ALL_PEERS)],
        peers=("BullMQ", "Huey"),
        imposed={"priorities": 10},
    ),
    "distant": Row(
        trials.drain_from_afar,
        [
            Measure("Redis 1 ms away", at_least=4, against=PYTHON_PEERS),
            Measure("The proxy's round trip, unloaded", "round_trip", "ms"),
            Measure("The proxy's own CPU", "proxy_cpu", "% of a core"),
        ],
    ),
    "cpu": Row(
        trials.drain,
        [Measure("1 ms of CPU per job", at_least=0.95, against=("bare loop",))],
        peers=(*ALL_PEERS, "bare loop"),
        default=Setup(2_000),
        imposed={"body": "burn"},
    ),
    "fork": Row(
        trials.drain,
        [Measure("A fresh process per job", at_least=2, against=ALL_PEERS)],
        peers=("Celery", "RQ"),
        imposed={"fresh_process": True},
    ),
    "threads": Row(
        trials.drain_and_weigh,
        [
            Measure("2 processes of 100 threads, 100 ms jobs", at_least=1_800),
            Measure("Memory of those (PSS)", "memory", "MB", at_most=100),
        ],
        peers=tuple(name for name in ALL_PEERS if name != "RQ"),  # it has no threads
        default=Setup(3_000, 2, 100, body="nap"),
    ),
    "pickup": Row(
        trials.pick_up,
        [Measure("Idle pick-up, median", "latency", "ms", at_most=1, against=("Huey",))],
        default=Setup(body="stamp"),
    ),
    "enqueue": Row(
        trials.enqueue_singly,
        [Measure("Enqueue, one at a time", at_least=1, against=("Huey",))],
        default=Setup(4_000),
    ),
    "bulk": Row(
        trials.enqueue_in_bulk,
        [Measure("Enqueue in bulk", at_least=5, against=PYTHON_PEERS)],
        default=Setup(5_000),
    ),
    "memory": Row(
        trials.weigh,
        [Measure("Memory with 2 workers (PSS)", "memory", "MB", at_most=60)],
        default=Setup(500),
    ),
    "growth": Row(
        trials.weigh_further_workers,
        [Measure("Memory of each further worker (PSS)", "memory", "MB", at_most=6)],
        peers=(),
        default=Setup(20_000),
    ),
    "idle": Row(
        trials.idle,
        [
            Measure("Idle, 64 workers and 100 queues: CPU", "cpu", "% of a core", at_most=1),
            Measure("Idle, 64 workers and 100 queues: Redis", "commands", "commands/s", at_most=20),
        ],
        peers=(),
        default=Setup(processes=64),
    ),
    "reload": Row(
        trials.start_and_reload,
        [
            Measure("Start to ready", "start", "s", at_most=0.5),
            Measure("Reload, with the command's own start-up", "reload", "s", at_most=0.5),
            Measure("Longest gap in a busy queue during a reload", "gap", "ms", at_most=50),
        ],
        peers=(),
        default=Setup(30_000, body="tick"),
    ),
}
