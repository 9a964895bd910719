"""Nothing gets slow with many lanes, queues or bytes, or a distant Redis. These tests count, not time."""

import os
import signal
import threading
from collections import Counter

import pytest

from resqd.store import Server, leases
from resqd.store.leases import Exchange, Sources


class Tap:
    """Counts the calls of one script on their way through the proxy, and can hold them there."""

    def __init__(self, proxy, script):
        self._sha = Server.at(proxy.url).script(script)[1]
        self.calls, self.is_open = 0, threading.Event()
        proxy.loses_reply = self._see

    def _see(self, request):
        if self._sha in request:
            self.calls += 1
            self.is_open.wait(60)


def test_showing_slow_jobs_is_batched_and_holds_up_no_recovery(daemon, redis, client, ledger, proxy):
    tap = Tap(proxy, "read_running")
    daemon.configure(default={"threads": 200}, pool={"other": {"queues": ["other"], "concurrency": 1}})
    client.enqueue_many("Note", [[0, 600]] * 200)
    daemon.configure(redis={"url": proxy.url}).start().until(lambda: tap.calls)
    client.enqueue("Die", "kill", queue="other")
    daemon.until(redis.failures)
    assert not redis.keys("*:shown:*")
    tap.is_open.set()
    daemon.until(lambda: len(redis.keys("*:shown:*")) == 200)
    assert tap.calls <= 10


def test_heartbeats_go_on_while_a_host_is_recovered(new_daemon, redis, client, ledger, proxy):
    lost = new_daemon(default={"threads": 100}, daemon={"dead_after": "1s"})
    client.enqueue_many("Gate", [["g"]] * 100)
    lost.start().until(lambda: len(ledger.entries("start")) == 100)
    lost.kill()
    tap = Tap(proxy, "read_lease")
    rescuer = new_daemon(default={"queues": ["other"]}, daemon={"dead_after": "1s"}, redis={"url": proxy.url})
    rescuer.start().until(lambda: tap.calls)
    [own], beats = redis.keys(f"*:daemon:*:{rescuer.process.pid}-*"), set()
    rescuer.until(lambda: beats.add(redis.client.hget(own, "beat")) or len(beats) == 4)
    tap.is_open.set()
    rescuer.until(lambda: len(redis.queued()) == 100)
    assert tap.calls <= 3


@pytest.mark.parametrize("lanes", [1, 500])
@pytest.mark.parametrize("is_ranked", [False, True], ids=["plain", "priority"])
def test_a_claim_takes_the_byte_cap_or_one_job(redis, lanes, is_ranked):
    payloads = [b"%03d" % n + b"x" * (2**20 if n >= 100 else 10) for n in range(164)]
    if is_ranked:
        redis.client.zadd("resque:queue:q_prioritized", {one: 500 - n for n, one in enumerate(payloads)})
    else:
        redis.push_raw(*payloads, queue="q")
    server, names, taken = Server.at(redis.url), list(map(str, range(lanes))), []
    leases.register(server, "w", "d", 60, 0, {})
    for number in range(1, 66):
        exchange = Exchange(names, [], names, 1000 // lanes if lanes == 1 else 1)
        if lanes == 1:
            exchange.done, exchange.reports = [], [leases.Report("0", 1000)]
        [(_, claimed)] = leases.claim(server, "w", number, exchange, Sources.of(["q"])).jobs
        assert len(claimed) == (100 if number == 1 else 1)
        taken += claimed
    assert taken == payloads


def lookups(redis):
    stats = redis.client.info("stats")
    return stats["keyspace_hits"] + stats["keyspace_misses"]


@pytest.mark.parametrize("threads", [1, 50])
def test_a_job_costs_the_same_among_ten_thousand_queues(daemon, redis, client, ledger, threads):
    redis.client.sadd("resque:queues", *(f"q{n:05}" for n in range(10_000)))
    daemon.configure(default={"queues": ["*"], "threads": threads}).start()

    def run(queues):
        expected = redis.stat("processed") + len(queues)
        for queue in queues:
            redis.push("Note", queue, queue=queue)
        daemon.until(lambda: redis.stat("processed") == expected)

    run(["q09999"])
    before = lookups(redis)
    for n in range(9950, 10_000):
        run([f"q{n:05}"])
    run([f"q{n:05}" for n in range(0, 10_000, 20)])
    assert (lookups(redis) - before) / 550 < 150
    run(["new"])


@pytest.mark.parametrize("threads", [1, 10])
@pytest.mark.parametrize("priority", [None, 3])
def test_a_crash_is_recorded_whatever_the_rate(daemon, redis, client, ledger, threads, priority):
    client.enqueue("Gate", "g", priority=priority)
    daemon.configure(default={"threads": threads}, queue={"default": {"rate": "1/h"}}).start()
    [run] = daemon.until(lambda: ledger.entries("start"))
    client.enqueue("Note", priority=priority)
    os.kill(run["pid"], signal.SIGKILL)
    [record] = daemon.until(redis.failures)
    assert (record["exception"], ledger.values("start")) == ("Resque::DirtyExit", ["g"])


def test_large_jobs_in_many_lanes_are_recovered_a_few_at_a_time(daemon, redis, ledger, proxy):
    for n in range(24):
        redis.push("Gate", "g", id=n, padding=os.urandom(2**19).hex())
    daemon.configure(default={"threads": 30}, redis={"url": proxy.url})
    daemon.start().until(lambda: len(ledger.entries("start")) == 24)
    daemon.kill()
    tap = Tap(proxy, "read_lease")
    tap.is_open.set()
    ledger.open_gate("g")
    daemon.start().until(lambda: redis.stat("processed") == 24)
    daemon.stop()
    assert Counter(entry["id"] for entry in ledger.entries("start")) == {str(n): 2 for n in range(24)}
    assert (tap.calls, redis.leftovers()) == (6, [])


def test_a_worker_whose_lease_was_partly_closed_must_register_again(redis):
    redis.push_raw("first", "second", queue="q")
    server, asked = Server.at(redis.url), (Exchange(lanes=["0", "1"]), Sources.of(["q"]))
    leases.register(server, "w", "d", 60, 0, {})
    leases.claim(server, "w", 1, *asked)
    assert leases.close(server, "w", 1, [leases.Report("0")], is_partial=True)
    assert [leases.claim(server, "w", number, *asked) for number in (1, 2)] == [None, None]
    assert leases.register(server, "w", "d", 60, 2, {"0": 1, "1": 1}) == 1
    assert redis.client.lrange("resque:queue:q", 0, -1) == [b"first"]
