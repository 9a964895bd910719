"""The rows of the comparison, and what resqd must reach in each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from . import trials
from .daemon import WITH_MIDDLEWARE
from .stage import Setup
from .targets import (
    ASYNC_PEERS,
    BARE_LOOP,
    IDEAL,
    NODE_PEERS,
    PEERS,
    PYTHON,
    SIDEKIQ,
    THREADED,
    Measure,
    Target,
)


@dataclass(frozen=True)
class Row:
    trial: Callable
    measures: list
    others: tuple = PEERS.names  # who runs it besides resqd
    default: Setup = Setup()  # noqa: RUF009 (frozen)
    imposed: dict | None = None
    tuned_as: str = ""  # the row whose tuning it shares

    def setup(self, tuned, **overrides):
        return replace(tuned or self.default, **(self.imposed or {}) | overrides)


def rate(title, *targets, either=False):
    return Measure(title, "rate", "jobs/s", targets, more_is_better=True, either=either)


def cost(title, figure, unit, at_most=None):
    return Measure(title, figure, unit, (Target(at_most),) if at_most else ())


def memory(title, at_most):
    return cost(f"{title} (PSS)", "memory", "MB", at_most)


# A peer that needs a thread for each job runs these rows only if it could lead them.
CONCURRENT = (*NODE_PEERS, *SIDEKIQ.names, *ASYNC_PEERS)
NOT_RQ = tuple(name for name in PEERS.names if name != "RQ")  # It runs one job at a time in a process.
THOUSAND = Setup(12_000, 2, 1_000)
HUNDRED = Setup(10_000, 2, 100)
NAP = {"body": "nap", "wait": 0.01}
AWAIT = NAP | {"coroutines": True}
WAITING_TARGETS = Target(1.5, THREADED), Target(0.85, IDEAL)

ROWS = {
    "quiet": Row(trials.drain, [rate("No-op jobs, per-job logs off", Target(8, PEERS))]),
    "logged": Row(
        trials.drain,
        [rate("No-op jobs, a log line per job", Target(5, PEERS))],
        imposed={"log_level": "info"},
    ),
    "priority": Row(
        trials.drain,
        [rate("From a priority queue", Target(5, PEERS))],
        others=("BullMQ", "Huey", "streaq"),
        imposed={"priorities": 10},
    ),
    "distant": Row(
        trials.drain_from_afar,
        [
            rate("Redis 1 ms away", Target(4, PEERS)),
            Measure("The proxy's round trip, unloaded", "round_trip", "ms", in_summary=False),
            Measure("The proxy's own CPU", "proxy_cpu", "% of a core", in_summary=False),
        ],
    ),
    "cpu": Row(
        trials.drain,
        [rate("1 ms of CPU per job", Target(0.95, BARE_LOOP))],
        others=(*PEERS.names, *BARE_LOOP.names),
        default=Setup(2_000),
        imposed={"body": "burn"},
    ),
    "fork": Row(
        trials.drain,
        [rate("A fresh process per job", Target(2, PEERS))],
        others=("Celery", "RQ", "taskiq"),
        imposed={"fresh_process": True},
    ),
    "coroutines": Row(
        trials.drain_and_weigh,
        [
            rate("2 processes of 1,000 coroutines, 10 ms jobs", Target(3, PEERS), Target(5, PYTHON)),
            cost("Redis CPU for each of those jobs", "redis_cpu", "µs", at_most=5),
            memory("Memory of 2 x 1,000 coroutines", at_most=100),
        ],
        others=(WITH_MIDDLEWARE.name, *CONCURRENT),
        default=THOUSAND,
        imposed=AWAIT,
    ),
    "coroutines-logged": Row(
        trials.drain,
        [rate("2 processes of 1,000 coroutines, 10 ms jobs, a log line per job")],
        others=CONCURRENT,
        default=THOUSAND,
        imposed=AWAIT | {"log_level": "info"},
        tuned_as="coroutines",
    ),
    "http": Row(
        trials.drain_over_http,
        [
            rate("2 processes of 1,000 coroutines, 10 ms HTTP requests", Target(0.9, BARE_LOOP)),
            Measure("The HTTP server's own CPU", "server_cpu", "% of a core", in_summary=False),
        ],
        others=(*CONCURRENT, *BARE_LOOP.names),
        default=THOUSAND,
        imposed=AWAIT | {"body": "fetch"},
    ),
    "crowd": Row(
        trials.drain_and_weigh,
        [
            rate("2 processes of 10,000 coroutines, 1 s jobs", Target(0.95, IDEAL)),
            memory("Memory of 2 x 10,000 coroutines", at_most=200),
        ],
        others=(*NODE_PEERS, *ASYNC_PEERS),
        default=Setup(66_000, 2, 10_000),
        imposed=AWAIT | {"wait": 1},
    ),
    "waiting": Row(
        trials.drain,
        [rate("2 processes of 100 threads, 10 ms jobs", *WAITING_TARGETS, either=True)],
        others=NOT_RQ,
        default=HUNDRED,
        imposed=NAP,
    ),
    "waiting-distant": Row(
        trials.drain_from_afar,
        [rate("2 processes of 100 threads, 10 ms jobs, Redis 1 ms away", *WAITING_TARGETS, either=True)],
        others=NOT_RQ,
        default=HUNDRED,
        imposed=NAP,
        tuned_as="waiting",
    ),
    "threads": Row(
        trials.drain_and_weigh,
        [
            rate("2 processes of 100 threads, 100 ms jobs", Target(1_800)),
            memory("Memory of 2 x 100 threads", at_most=100),
        ],
        others=NOT_RQ,
        default=Setup(3_000, 2, 100, body="nap", wait=0.1),
    ),
    "pickup": Row(
        trials.pick_up,
        [Measure("Idle pick-up, median", "latency", "ms", (Target(1, SIDEKIQ),))],
        default=Setup(body="stamp"),
    ),
    "enqueue": Row(
        trials.enqueue_singly, [rate("Enqueue, one at a time", Target(1, PEERS))], default=Setup(4_000)
    ),
    "bulk": Row(trials.enqueue_in_bulk, [rate("Enqueue in bulk", Target(5, PYTHON))], default=Setup(5_000)),
    "memory": Row(trials.weigh, [memory("Memory with 2 workers", at_most=60)], default=Setup(500)),
    "growth": Row(
        trials.weigh_further_workers,
        [cost("Memory of each further worker (PSS)", "memory", "MB", at_most=6)],
        others=(),
        default=Setup(20_000),
    ),
    "idle": Row(
        trials.idle,
        [
            cost("Idle, 64 workers and 100 queues: CPU", "cpu", "% of a core", at_most=1),
            cost("Idle, 64 workers and 100 queues: Redis", "commands", "commands/s", at_most=20),
        ],
        others=(),
        default=Setup(processes=64),
    ),
    "reload": Row(
        trials.start_and_reload,
        [
            cost("Start to ready", "start", "s", at_most=0.5),
            cost("Reload, with the command's own start-up", "reload", "s", at_most=0.5),
            cost("Longest gap in a busy queue during a reload", "gap", "ms", at_most=50),
        ],
        others=(),
        default=Setup(30_000, body="tick"),
    ),
}
