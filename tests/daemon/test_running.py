"""Jobs run, in order, and Resque's view of the workers is right."""

import json
import re
from datetime import UTC, datetime

import pytest


def test_jobs_run_first_in_first_out_and_are_counted(daemon, redis, client, ledger):
    client.enqueue_many("Note", ([n] for n in range(500)))
    daemon.start().until(lambda: redis.stat("processed") == 500)
    assert ledger.values() == list(range(500))
    assert redis.stat(f"processed:{redis.workers()[0]}") == 500


def test_an_idle_daemon_is_woken_for_each_job(daemon, redis, ledger):
    daemon.configure(default={"concurrency": 3}).start()
    for n in range(30):
        redis.push("Note", n)
        daemon.until(lambda n=n: n in ledger.values())


def test_one_push_wakes_as_many_workers_as_it_has_jobs(daemon, client, ledger):
    daemon.configure(default={"concurrency": 4}).start()
    client.enqueue_many("Gate", [[n] for n in "abcd"])
    daemon.until(lambda: len(ledger.values("start")) == 4)


def test_queues_are_served_in_strict_order_with_globs_and_exclusions(daemon, redis, ledger):
    for queue in ["low", "slow", "b", "a", "high"]:
        redis.push("Note", queue, queue=queue)
    daemon.configure(default={"queues": ["high", "*", "low", "!slow"]}).start()
    daemon.until(lambda: "low" in ledger.values())
    assert ledger.values() == ["high", "a", "b", "low"]
    assert len(redis.queued("slow")) == 1


def test_a_glob_notices_new_queues_at_once(daemon, redis, client, ledger):
    daemon.configure(default={"queues": ["mail-*"]}).start()
    redis.push("Note", "other", queue="other")
    redis.push("Note", 1, queue="mail-eu")
    daemon.until(lambda: ledger.values() == [1])
    client.enqueue("Note", 2, queue="mail-us", priority=1)
    daemon.until(lambda: ledger.values() == [1, 2])


def test_many_queues_keep_their_order(daemon, redis, ledger):
    names = [f"q{n:03}" for n in range(0, 300, 7)]
    redis.client.sadd("resque:queues", *(f"q{n:03}" for n in range(300)))
    for name in reversed(names):
        redis.push("Note", name, queue=name)
    daemon.configure(default={"queues": ["*"]}).start().until(lambda: ledger.values() == names)


def test_pools_serve_their_own_queues(daemon, redis, ledger):
    daemon.configure(pool={"mail": {"queues": ["mail"], "concurrency": 1}}).start()
    redis.push("Gate", "busy")
    redis.push("Note", "behind")
    redis.push("Note", "mail", queue="mail")
    daemon.until(lambda: ledger.values() == ["mail"])


def test_jobs_claimed_behind_a_slow_one_go_to_a_free_worker(daemon, redis, client, ledger):
    calls = [{"class": "Note", "args": [n]} for n in range(600)]
    calls[300] = {"class": "Gate", "args": ["slow"]}
    redis.push_raw(*map(json.dumps, calls))
    daemon.configure(default={"concurrency": 2}).start()
    daemon.until(lambda: redis.stat("processed") == 599)
    assert sorted(ledger.values()) == [n for n in range(600) if n != 300]


def test_a_stale_batch_returns_to_the_head_in_order(daemon, redis, ledger):
    calls = [{"class": "Note", "args": [n, 0.03 if n % 50 == 25 else 0]} for n in range(400)]
    redis.push_raw(*map(json.dumps, calls))
    daemon.start().until(lambda: redis.stat("processed") == 400)
    assert ledger.values() == list(range(400))


def test_priorities_run_around_the_plain_list_with_ties_in_order(daemon, client, ledger):
    for value, priority in [("-1", -1), ("plain", None), ("0", 0), ("5a", 5), ("5b", 5), ("5c", 5), ("9", 9)]:
        client.enqueue("Note", value, priority=priority)
    daemon.start().until(lambda: len(ledger.values()) == 7)
    assert ledger.values() == ["9", "5a", "5b", "5c", "0", "plain", "-1"]
    assert [entry["priority"] for entry in ledger.entries("start")] == [9, 5, 5, 5, 0, None, -1]


def test_a_priority_queue_can_be_served_by_itself_under_another_suffix(daemon, redis, ledger):
    redis.push("Note", "plain")
    redis.client.zadd("resque:queue:default_p", {'{"class":"Note{{priority}:3}","args":[3]}{{uuid}:a-b}': 3})
    daemon.configure(redis={"priority_suffix": "_p"}, default={"queues": ["default_p"]}).start()
    daemon.until(lambda: redis.stat("processed"))
    daemon.stop()
    assert ledger.values() == [3]


def test_a_list_at_the_priority_key_is_served(daemon, redis, ledger):
    redis.push("Note{{priority}:3}", "retried without the plugin", queue="default_prioritized")
    daemon.start().until(ledger.values)


def test_another_namespace(daemon, redis, ledger):
    redis.client.rpush("my'app:queue:default", '{"class":"Note","args":[1]}')
    daemon.configure(redis={"namespace": "my'app"}).start().until(ledger.values)
    assert not redis.keys("resque:*")


def test_resque_web_sees_the_worker_and_its_job_and_nothing_is_left_after_a_stop(daemon, redis, ledger):
    daemon.configure(default={"queues": ["!a", "default", "b:c"]}).start()
    [worker] = redis.workers()
    host, pid, queues = worker.split(":")
    assert host.endswith("-resqd")
    assert int(pid.split("-")[0]) in daemon.workers()
    assert queues == "default,b_c,!a"
    started = redis.client.get(f"resque:worker:{worker}:started").decode()
    beat = redis.client.hget("resque:workers:heartbeat", worker).decode()
    for moment in (datetime.strptime(started, "%Y-%m-%d %H:%M:%S %z"), datetime.fromisoformat(beat)):
        assert abs((datetime.now(UTC) - moment).total_seconds()) < 60

    redis.push("Gate", "g")
    running = json.loads(daemon.until(lambda: redis.client.get(f"resque:worker:{worker}")))
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", running.pop("run_at"))
    assert running == {"queue": "default", "payload": {"class": "Gate", "args": ["g"]}}
    ledger.open_gate("g")
    daemon.until(lambda: not redis.client.exists(f"resque:worker:{worker}"))
    daemon.stop()
    assert redis.leftovers() == []


def test_the_pause_all_workers_key(daemon, redis, ledger):
    redis.client.set("resque:pause-all-workers", "true")
    redis.push("Note", 1)
    daemon.start().stop()
    assert ledger.values() == []
    daemon.start()
    redis.client.delete("resque:pause-all-workers")
    daemon.until(ledger.values)


@pytest.mark.parametrize("preload", [True, False])
@pytest.mark.parametrize(("max_jobs", "processes"), [(1, 12), (5, 3)])
def test_max_jobs_replaces_the_process(daemon, redis, client, ledger, max_jobs, processes, preload):
    daemon.configure(jobs={"preload": preload})
    client.enqueue_many("Note", ([n] for n in range(12)))
    daemon.configure(default={"max_jobs": max_jobs}).start().until(lambda: redis.stat("processed") == 12)
    assert ledger.values() == list(range(12))
    assert len({entry["pid"] for entry in ledger.entries()}) == processes
    daemon.stop()
    assert redis.leftovers() == []


def test_max_memory_replaces_a_process_that_has_grown(daemon, redis, ledger):
    daemon.configure(default={"max_memory": "150 MB"}).start()
    redis.push("Note", 1)
    redis.push("Run", "sys.leak = b'x' * 200 * 2**20; record('end', 2)")
    redis.push("Note", 3)
    daemon.until(lambda: len(ledger.values()) == 3)
    first, leaky, after = (entry["pid"] for entry in ledger.entries())
    assert first == leaky != after
    assert not redis.failures()
