"""The promises, in pools that have hundreds or thousands of jobs in flight."""

import itertools
import os
import signal
from collections import Counter

import pytest

JOBS = """
    import asyncio, functools, os, threading, time, resqd
    from ledger import is_open, pass_gate, record

    @functools.cache
    def opening(gate):
        async def watch():
            while not is_open(gate):
                await asyncio.sleep(0.005)
        return asyncio.create_task(watch())

    @resqd.job("Wait")
    async def wait(value, gate=None, seconds=0):
        record("start", value, queue=resqd.current().queue)
        await (asyncio.shield(opening(gate)) if gate else asyncio.sleep(seconds))
        record("end", value, threads=threading.active_count())

    @resqd.job("Block")
    def block(value, gate):
        record("start", value)
        pass_gate(gate)
        record("end", value)

    @resqd.job("Fail")
    async def fail(value, gate):
        await wait(value, gate)
        raise ValueError

    hoard = []

    @resqd.job("Hoard")
    async def grow():
        hoard.append(b"x" * 150_000_000)
"""


@pytest.fixture
def pool(daemon):
    return daemon.write_jobs(JOBS).configure(log={"level": "warning"})


def started(ledger, count):
    return lambda: len(ledger.entries("start")) == count


def finish(daemon, redis, ledger, count):
    """Checks that each of the numbered jobs ran to its end once."""
    daemon.until(lambda: redis.stat("processed") >= count)
    daemon.stop()
    assert (sorted(ledger.values()), redis.stat("processed")) == (list(range(count)), count)
    assert redis.leftovers() == []


def script_calls(redis):
    return redis.client.info("commandstats")["cmdstat_evalsha"]["calls"]


def test_coroutines_need_no_threads_and_share_calls_to_redis(pool, redis, client, ledger):
    client.enqueue_many("Block", ([n, "plain"] for n in range(3)))
    client.enqueue_many("Wait", ([n, "async"] for n in range(3, 3000)))
    pool.configure(default={"threads": 1000}).start().until(started(ledger, 1000))
    assert len(redis.queued()) == 2000
    ledger.open_gate("async")
    pool.until(lambda: redis.stat("processed") == 2997)
    ledger.open_gate("plain")
    finish(pool, redis, ledger, 3000)
    assert (
        max(entry.get("threads", 0) for entry in ledger.entries()) == 5
    )  # With the main one and the loop's.
    assert ledger.most_at_once() == 1000
    assert script_calls(redis) < 600


def test_reloads_a_pause_and_a_stop_never_run_more_than_configured(pool, redis, client, ledger):
    client.enqueue_many("Wait", ([n, "even" if n % 2 else "odd"] for n in range(2000)))
    client.enqueue_many("Wait", ([n, None, 0.05] for n in range(2000, 6000)))
    pool.configure(default={"threads": 1000, "concurrency": 2}).start().until(started(ledger, 2000))
    old = set(pool.workers())
    pool.reload(default={"threads": 500, "concurrency": 4})
    pool.signal(signal.SIGUSR2)
    pool.until(lambda: "paused" in pool.command("status", check=False).stdout)
    ledger.open_gate("even")
    pool.until(lambda: redis.stat("processed") == 1000)
    assert len(redis.queued()) == 4000
    pool.signal(signal.SIGCONT)
    pool.until(lambda: redis.stat("processed") == 5000)  # On the lanes that the old workers gave up.
    assert not old & {entry["pid"] for entry in ledger.entries() if entry["value"] >= 2000}
    pool.signal(signal.SIGTERM)
    pool.until(lambda: set(pool.workers()) <= old)
    ledger.open_gate("odd")
    finish(pool, redis, ledger, 6000)
    assert ledger.most_at_once() == 2000


def test_a_stop_returns_what_it_cuts_short_in_order(pool, redis, client, ledger):
    client.enqueue_many("Wait", ([n, "never"] for n in range(2100)))
    pool.configure(default={"threads": 2000}, daemon={"shutdown_grace": "10ms"})
    pool.start().until(started(ledger, 2000))
    pool.stop()
    assert [job["args"][0] for job in redis.queued()] == list(range(2100))
    assert (redis.failures(), redis.leftovers()) == ([], [])


def test_limits_are_filled_and_never_exceeded(pool, redis, client, ledger):
    client.enqueue_many("Wait", ([n, "g"] for n in range(600)))
    client.enqueue_many("Wait", ([n] for n in range(600, 900)), queue="rated")
    limits = {"default": {"max_running": 150}, "rated": {"rate": "100/h"}}
    pool.configure(default={"threads": 200, "concurrency": 2, "queues": list(limits)}, queue=limits)
    pool.start().until(lambda: len(ledger.entries("start")) >= 250)
    assert (len(redis.queued()), len(redis.queued("rated"))) == (450, 200)
    assert script_calls(redis) < 100
    ledger.open_gate("g")
    pool.until(lambda: redis.stat("processed") == 700)
    steps = [{"start": 1, "end": -1}[one["event"]] for one in ledger.entries(None) if one["value"] < 600]
    assert (max(itertools.accumulate(steps)), len(redis.queued("rated"))) == (150, 200)


def test_max_jobs_is_exact(pool, redis, client, ledger):
    client.enqueue_many("Wait", ([n, None, 0.01] for n in range(750)))
    finish(pool.configure(default={"threads": 100, "max_jobs": 250}).start(), redis, ledger, 750)
    assert list(Counter(entry["pid"] for entry in ledger.entries()).values()) == [250] * 3
    assert ledger.most_at_once() <= 100


def test_max_memory_replaces_the_process_while_its_jobs_finish(pool, redis, client, ledger):
    client.enqueue_many("Wait", ([n, "g"] for n in range(9)))
    client.enqueue("Hoard")
    pool.configure(default={"threads": 10, "max_memory": "140MB"}).start()
    pool.until(lambda: redis.stat("processed") == 1)
    client.enqueue("Wait", 9)
    assert pool.until(ledger.entries)[0]["pid"] != ledger.entries("start")[0]["pid"]
    ledger.open_gate("g")
    pool.until(lambda: redis.stat("processed") == 11 and len(pool.workers()) == 1)


def test_weights_share_out_the_lanes(pool, redis, client, ledger):
    for queue in "ab":
        client.enqueue_many("Wait", [[0, None, 0.005]] * 2000, queue=queue)
    pool.configure(default={"threads": 200, "queues": ["a", "b"], "weights": {"a": 3, "b": 1}}).start()
    pool.until(lambda: redis.stat("processed") >= 2000)
    assert Counter(entry["queue"] for entry in ledger.entries("start")[:2000])["a"] == pytest.approx(
        1500, abs=40
    )


def test_lost_replies_neither_lose_nor_repeat_a_job(pool, redis, client, ledger, proxy):
    calls = itertools.count()
    proxy.loses_reply = lambda request: b"EVAL" in request and next(calls) % 3 == 0
    client.enqueue_many("Wait", ([n, None, n % 7 / 1000] for n in range(1500)))
    client.enqueue_many("Fail", ([n, None] for n in range(1500, 1600)), priority=1)
    pool.configure(default={"threads": 100}, redis={"url": proxy.url}).start()
    pool.until(lambda: redis.stat("processed") >= 1600)
    proxy.loses_reply = lambda request: False
    finish(pool, redis, ledger, 1600)
    assert (len(redis.failures()), proxy.lost > 5) == (100, True)


@pytest.mark.parametrize("meanwhile", ["nothing", "the daemon dies"])
def test_results_outlast_an_outage(pool, redis, client, ledger, meanwhile):
    client.enqueue_many("Wait", ([n, "g"] for n in range(290)))
    client.enqueue_many("Fail", ([n, "g"] for n in range(290, 400)))
    pool.configure(default={"threads": 300}).start().until(started(ledger, 300))
    redis.client.save()
    redis.kill()
    ledger.open_gate("g")
    pool.until(lambda: len(pool.events("job.failed")) == 10 and len(ledger.entries()) == 300)
    if meanwhile == "the daemon dies":
        pool.kill()
        pool.start()
    redis.start()
    finish(pool, redis, ledger, 400)
    assert len(redis.failures()) == 110


def test_a_snapshot_repeats_only_what_it_missed(pool, redis, client, ledger):
    client.enqueue_many("Wait", ([n, "first" if n % 2 else "second"] for n in range(100)))
    client.enqueue_many("Wait", ([n, "second"] for n in range(100, 150)))
    pool.configure(default={"threads": 100}).start().until(started(ledger, 100))
    redis.client.save()
    ledger.open_gate("first")
    pool.until(started(ledger, 150))
    redis.kill()
    redis.start()
    ledger.open_gate("second")
    runs = {n: 1 if n < 100 and n % 2 == 0 else 2 for n in range(150)}
    pool.until(lambda: redis.stat("processed") == 150)
    pool.stop()
    assert (Counter(ledger.values()), redis.leftovers()) == (runs, [])


def kill_worker_of(daemon, ledger, value):
    [pid] = [entry["pid"] for entry in ledger.entries("start") if entry["value"] == value]
    os.kill(pid, signal.SIGKILL)
    daemon.await_event("job.interrupted")
    return pid


def test_suspects_hold_up_only_one_process(pool, redis, client, ledger):
    client.enqueue_many("Wait", ([n, "suspects"] for n in range(20)))
    pool.configure(default={"threads": 20}).start().until(started(ledger, 20))
    pool.reload(default={"concurrency": 3})
    kill_worker_of(pool, ledger, 0)
    pool.until(started(ledger, 21))
    client.enqueue_many("Wait", ([n, "others"] for n in range(20, 60)))
    pool.until(started(ledger, 61))
    assert sorted(Counter(entry["pid"] for entry in ledger.entries("start")[20:]).values()) == [1, 20, 20]
    ledger.open_gate("suspects")
    ledger.open_gate("others")
    finish(pool, redis, ledger, 60)


def test_a_paused_daemon_starts_no_suspect(pool, redis, client, ledger):
    client.enqueue_many("Wait", ([n, "g"] for n in range(5)))
    pool.configure(default={"threads": 10}).start().until(started(ledger, 5))
    kill_worker_of(pool, ledger, 0)
    pool.until(started(ledger, 6))
    pool.signal(signal.SIGUSR2)
    pool.until(lambda: len(redis.queued()) == 4, timeout=10)
    ledger.open_gate("g")
    pool.signal(signal.SIGCONT)
    finish(pool, redis, ledger, 5)


def test_a_worker_asks_for_the_turn_once_for_all_the_suspects_of_a_claim(pool, redis, client, ledger):
    client.enqueue_many("Wait", ([n, "g"] for n in range(500)))
    pool.configure(default={"threads": 500}).start().until(started(ledger, 500))
    redis.client.hset("resque:resqd:1:lease:another", "v", 2)
    redis.client.set("resque:resqd:1:soloist", "another")
    redis.client.config_resetstat()
    kill_worker_of(pool, ledger, 0)
    pool.until(lambda: redis.client.zcard("resque:resqd:1:waiting") == 500)
    assert script_calls(redis) < 250


def test_a_lane_whose_job_has_failed_is_idle(daemon, redis, client, ledger):
    client.enqueue_many("Fail", [[n] for n in range(5)])
    daemon.configure(default={"threads": 10}, job={"Fail": {"timeout": "100ms"}}).start()
    daemon.until(lambda: redis.stat("processed") == 5)
    client.enqueue("Note", 0, 1)  # It outlasts the time that their failure hooks had.
    daemon.until(lambda: redis.stat("processed") == 6)
    client.enqueue("Die", "kill")
    daemon.until(lambda: len(redis.failures()) == 6)
    assert (ledger.values("start").count("kill"), len({run["pid"] for run in ledger.entries("start")})) == (
        1,
        1,
    )
