"""The cases of `tests.bench.wide`: trials for resqd alone, whose jobs are in apps/wide_app.py."""

import time
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median, quantiles

import resqd

from . import processes
from .stage import Setup, TrialError
from .trials import cpu_meter, drain_rate, seconds

MODULES = ["wide_app"]
WRAPPER = "ActiveJob::QueueAdapters::ResqueAdapter::JobWrapper"


def fill(stage, job="noop", argument=lambda n: n, **options):
    """Enqueue the backlog, and return the jobs a second."""
    arguments = ([argument(n)] for n in range(stage.setup.jobs))
    client = resqd.Client(stage.url)
    return stage.setup.jobs / seconds(
        partial(client.enqueue_many, job, arguments, queue="default", **options)
    )


def drain(daemon, stage, modules=MODULES, **config):
    daemon.start(stage, modules=modules, **config)
    return {"jobs/s": drain_rate(stage), "MB (PSS)": processes.megabytes(stage.worker_pids())}


def backlog(daemon, stage, modules=MODULES, **jobs):
    return {"enqueued/s": fill(stage, **jobs)} | drain(daemon, stage, modules)


def payloads_of(size):
    text = "x" * size
    return partial(backlog, argument=lambda _: text)


def active_job(n):
    """The argument of the wrapper, as Rails writes it."""
    serializers = "ActiveJob::Serializers::"
    return {
        "job_class": "WelcomeJob",
        "job_id": f"49b962a9-5aca-4234-8f02-{n:012}",
        "provider_job_id": None,
        "queue_name": "default",
        "priority": None,
        "arguments": [
            n,
            {"_aj_serialized": f"{serializers}SymbolSerializer", "value": "fast"},
            {"_aj_serialized": f"{serializers}DateSerializer", "value": "2027-01-02"},
            {"locale": "de", "_aj_ruby2_keywords": ["locale"]},
        ],
        "executions": 0,
        "exception_executions": {},
        "locale": "en",
        "timezone": None,
        "enqueued_at": "2027-01-02T03:48:46Z",
    }


def mixed(daemon, stage, one_in=200, slow=0.03):
    """Slow jobs make batches go stale. The ideal is for every worker to be asleep in one all the time."""
    figures = backlog(daemon, stage, job="sleep", argument=lambda n: 0 if n % one_in else slow)
    return figures | {"% of the ideal": 100 * figures["jobs/s"] / (stage.setup.processes * one_in / slow)}


def trickle(daemon, stage, per_second=500, queues=("default",)):
    """Jobs arrive one by one, so that batches cannot help."""
    stage.redis.sadd("resque:queues", *queues)
    daemon.start(stage, modules=MODULES, queues=["*"])
    client, count = resqd.Client(stage.url), stage.setup.jobs
    cpu, began = cpu_meter(stage.worker_pids()), time.monotonic()
    for n in range(count):
        time.sleep(max(0, began + n / per_second - time.monotonic()))
        client.enqueue("stamp", time.monotonic(), queue=queues[n * 7 % len(queues)])
    waits = [wait * 1000 for wait in stage.stamps(count)]
    return {
        "median pick-up, ms": median(waits),
        "99th percentile, ms": quantiles(waits, n=100)[-1],
        "% of a core": cpu(),
    }


def queue_names(count):
    return [f"queue{n:04}" for n in range(count)]


def wildcard(daemon, stage, queues=1_000):
    client = resqd.Client(stage.url)
    for queue in queue_names(queues):
        client.enqueue_many("noop", ([n] for n in range(stage.setup.jobs // queues)), queue=queue)
    return drain(daemon, stage, queues=["*"])


def unique(daemon, stage):
    client = resqd.Client(stage.url)

    def enqueue_all():
        for n in range(stage.setup.jobs):
            client.enqueue("noop", n, queue="default", unique=True)

    figures = {
        label: stage.setup.jobs / seconds(enqueue_all) for label in ("enqueued/s", "duplicates refused/s")
    }
    return figures | drain(daemon, stage)


def delayed(daemon, stage):
    """All fall due in the same second. SLOWLOG knows how long one command kept Redis to itself."""
    due = datetime.now(UTC) + timedelta(seconds=3)
    figures = {"enqueued/s": fill(stage, at=due)}
    if stage.redis.exists("resque:queue:default"):
        raise TrialError("some jobs were queued at once instead of delayed")
    stage.redis.config_set("slowlog-log-slower-than", 500)  # microseconds
    stage.redis.config_set("slowlog-max-len", 100_000)
    stage.redis.slowlog_reset()
    figures |= drain(daemon, stage)
    stage.wait_for_jobs(stage.setup.jobs)
    longest = max((entry["duration"] for entry in stage.redis.slowlog_get(100_000)), default=0)
    return figures | {"longest Redis block, ms": longest / 1000}


def redis_cost(daemon, stage, together):
    """Redis runs commands on one core, so its CPU time for a job says how many it can carry."""

    def microseconds(work):
        def used():
            info = stage.redis.info("cpu")
            return info["used_cpu_sys"] + info["used_cpu_user"]

        before = used()
        work()
        return (used() - before) * 1e6 / stage.setup.jobs

    def enqueue():
        client = resqd.Client(stage.url)
        for first in range(0, stage.setup.jobs, together):
            client.enqueue_many("noop", ([n] for n in range(first, first + together)))

    def run():
        daemon.start(stage, modules=MODULES)
        stage.wait_for_jobs(stage.setup.jobs)

    return {"Redis µs to enqueue": microseconds(enqueue), "Redis µs to run": microseconds(run)}


def start_up(daemon, stage):
    daemon.configure(stage, modules=MODULES)
    commands = {
        "bare Python": [daemon.python, "-c", "pass"],
        "import resqd": [daemon.python, "-c", "import resqd"],
        "resqd --help": [daemon.python, "-m", "resqd", "--help"],
        "resqd enqueue": daemon.command(stage, "enqueue", "noop", "1"),
        "resqd check": daemon.command(stage, "check"),
    }
    return {
        f"{name}, ms": 1000 * median(seconds(stage.run, command) for _ in range(5))
        for name, command in commands.items()
    }


USUAL = 100_000
CASES = {
    "plain": (backlog, Setup(USUAL)),  # to compare the others with
    "tenfold": (backlog, Setup(10 * USUAL)),
    "kilobyte": (payloads_of(1024), Setup(USUAL)),
    "megabyte": (payloads_of(1024**2), Setup(400)),
    "mixed": (mixed, Setup(20_000)),
    "trickle": (trickle, Setup(1_500)),
    "wildcard": (wildcard, Setup(USUAL)),
    "wildcard-trickle": (partial(trickle, per_second=100, queues=queue_names(1_000)), Setup(300)),
    "workers": (backlog, Setup(4 * USUAL, processes=64)),
    "failing": (partial(backlog, job="fail"), Setup(10_000)),
    "middleware": (partial(backlog, modules=[*MODULES, "middleware_app"]), Setup(USUAL)),
    "async": (partial(backlog, job="coroutine"), Setup(USUAL // 2)),
    "unique": (unique, Setup(20_000)),
    "active-job": (partial(backlog, job=WRAPPER, argument=active_job), Setup(USUAL // 2)),
    "delayed": (delayed, Setup(1_000_000)),
    "redis-batched": (partial(redis_cost, together=1000), Setup(5 * USUAL)),
    "redis-singly": (partial(redis_cost, together=1), Setup(20_000, threads=2)),  # Threads claim one job.
    "start-up": (start_up, Setup()),
}
