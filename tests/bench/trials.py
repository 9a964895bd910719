"""The measurements. Each takes a contender and a fresh stage, and returns figures by name."""

import math
import time
from dataclasses import replace
from itertools import pairwise
from statistics import median

import redis

from . import processes
from .stage import TrialError, staged

WINDOW = 3  # The seconds for which a drain is timed at most, if its jobs are short.


def timed_drain(stage, window):
    """Times the backlog from 10% to 90%, which leaves out start-up and the ragged end.

    A contender that is too slow for that gets half of `window` seconds to warm up, and is timed for `window`.
    """
    jobs, lanes = stage.setup.jobs, stage.setup.lanes

    def mark(count, seconds):
        until = time.monotonic() + seconds
        stage.wait(lambda: stage.finished() >= count or time.monotonic() > until, "jobs", stage.finished)
        # A wave ends in a burst, so counting what finished after the mark would distort the rate.
        finished = min(stage.finished(), count) if stage.setup.wait else stage.finished()
        return time.monotonic(), finished, processes.cpu_seconds([stage.redis_pid])

    # Jobs that wait finish in waves, so the timing begins within a wave and spans a whole number of them.
    stage.wait_for_jobs(1)
    waves = math.ceil(max(0.1 * jobs, stage.finished(), lanes) / lanes - 0.25)
    began, first, redis_before = mark((waves + 0.25) * lanes, window / 2)
    timed = (min(0.9 * jobs, jobs - lanes) - first) // lanes * lanes
    if timed <= 0 or first > jobs / 2:
        raise TrialError(f"{jobs:,} jobs are too few to time {lanes:,} at once")
    ended, last, redis_after = mark(first + timed, window)
    if last < first + timed:  # Time ran out, so only the current wave is finished.
        ended, last, redis_after = mark(last + (first - last) % lanes, window)
    if last == first:
        raise TrialError(f"no job finished in {window} s")
    return {
        "rate": (last - first) / (ended - began),
        "redis_cpu": (redis_after - redis_before) * 1e6 / (last - first),
    }


def drain_rate(stage):
    """Jobs a second, however long the backlog takes."""
    return timed_drain(stage, math.inf)["rate"]


def cpu_meter(pids):
    """Returns a function that gives the percentage of one core that `pids` have used since now."""
    began, used = time.monotonic(), processes.cpu_seconds(pids)
    return lambda: 100 * (processes.cpu_seconds(pids) - used) / (time.monotonic() - began)


def drain(contender, stage):
    contender.fill(stage)
    contender.start(stage)
    return timed_drain(stage, WINDOW + 3 * stage.setup.wait)


def drain_and_weigh(contender, stage):
    return drain(contender, stage) | {"memory": processes.megabytes(stage.worker_pids())}


def drain_from_afar(contender, stage):
    contender.fill(stage)
    proxy = stage.move_redis_away()
    with redis.Redis.from_url(stage.url) as client:
        round_trip = median(seconds(client.ping) for _ in range(50))
    contender.start(stage)
    stage.wait_for_jobs(1)
    proxy_cpu = cpu_meter([proxy.pid])
    return timed_drain(stage, WINDOW) | {"proxy_cpu": proxy_cpu(), "round_trip": round_trip * 1000}


def drain_over_http(contender, stage):
    server = stage.serve_http()
    contender.fill(stage)
    contender.start(stage)
    stage.wait_for_jobs(1)
    server_cpu = cpu_meter([server.pid])
    return timed_drain(stage, WINDOW) | {"server_cpu": server_cpu()}


def pick_up(contender, stage, warm_up=20, samples=180):
    """From just before the enqueue call to the job's first line."""
    contender.start(stage)
    contender.produce(stage, "singly", 1)
    stage.stamps(1)  # a peer has no other way to say that it is ready
    contender.produce(stage, "trickle", warm_up + samples)
    return {"latency": median(stage.stamps(1 + warm_up + samples)[-samples:]) * 1000}


def enqueue_singly(contender, stage):
    return {"rate": stage.setup.jobs / contender.produce(stage, "singly", stage.setup.jobs)}


def enqueue_in_bulk(contender, stage):
    return {"rate": stage.setup.jobs / contender.produce(stage, "bulk", stage.setup.jobs)}


def weigh(contender, stage):
    """Memory after some work, since running jobs unshares pages."""
    contender.fill(stage)
    contender.start(stage)
    stage.wait_for_jobs(stage.setup.jobs)
    time.sleep(0.5)  # one worker may have done it all while another was still loading
    return {"memory": processes.megabytes(stage.worker_pids())}


def weigh_further_workers(contender, stage, further=8):
    with staged(replace(stage.setup, processes=stage.setup.processes + further)) as larger:
        large = weigh(contender, larger)["memory"]
    return {"memory": (large - weigh(contender, stage)["memory"]) / further}


def idle(resqd, stage, queues=100, window=5):
    names = [f"queue{n}" for n in range(queues)]
    stage.redis.sadd("resque:queues", *names)
    resqd.start(stage, queues=names)
    time.sleep(1)  # let the workers' first claims pass

    def commands():
        return stage.redis.info("stats")["total_commands_processed"]  # includes those inside scripts

    cpu, before = cpu_meter(stage.worker_pids()), commands()
    time.sleep(window)
    return {"commands": (commands() - before - 1) / window, "cpu": cpu()}


def start_and_reload(resqd, stage):
    resqd.fill(stage)
    start = resqd.start(stage)
    first = len(stage.stamps(100))
    reload = seconds(stage.run, resqd.command(stage, "reload"), resqd.environment)
    if len(stage.stamps()) + 1000 > stage.setup.jobs:
        raise TrialError("the queue ran dry during the reload")
    # The new workers take over after the command has returned.
    ticks = sorted(stage.stamps(len(stage.stamps()) + 1000)[first - 1 :])
    return {"start": start, "reload": reload, "gap": max(b - a for a, b in pairwise(ticks)) * 1000}


def seconds(function, *args):
    began = time.monotonic()
    function(*args)
    return time.monotonic() - began
