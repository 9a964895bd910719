"""Weights, and limits that hold across hosts."""

import os
import signal

LIMITED = {"queues": ["limited", "default"], "concurrency": 2}


def claims(redis):
    return redis.client.info("commandstats")["cmdstat_evalsha"]["calls"]


def test_weights_share_jobs_out(new_daemon, redis, client, ledger):
    for queue in "ab":
        client.enqueue_many("Note", [[queue]] * 1500, queue=queue)
    pool = {"queues": ["empty", "b", "a"], "weights": {"a": 3, "empty": 9}}
    daemons = [new_daemon(default=pool).start(wait=False) for _ in range(2)]
    daemons[0].until(lambda: redis.stat("processed") == 3000)
    assert 860 <= ledger.values()[:1200].count("a") <= 940


def test_max_running_holds_across_hosts_without_blocking_other_queues(new_daemon, redis, client, ledger):
    daemons = [new_daemon(default=LIMITED, queue={"limited": {"max_running": 3}}).start() for _ in range(2)]
    client.enqueue_many("Gate", [["g"]] * 3, queue="limited")
    client.enqueue_many("Note", [["limited", 0.005]] * 60, queue="limited", priority=-1)
    daemons[0].until(lambda: len(ledger.entries("start")) == 3)
    client.enqueue("Run", "record('other')")
    daemons[0].until(lambda: ledger.entries("other"))
    assert len(ledger.entries("start")) == 3
    ledger.open_gate("g")
    daemons[0].until(lambda: redis.stat("processed") == 64)
    assert ledger.most_at_once() == 3
    assert redis.keys("resque:resqd:1:running:*") == []


def test_a_crash_leaks_no_place(new_daemon, client, ledger):
    settings = {"default": LIMITED, "queue": {"limited": {"max_running": 1}}, "daemon": {"dead_after": 2}}
    first = new_daemon(**settings).start()
    client.enqueue_many("Gate", [["worker"], ["host"]], queue="limited")
    os.kill(first.until(lambda: ledger.entries("start"))[0]["pid"], signal.SIGKILL)
    first.until(lambda: "host" in ledger.values("start"))
    second = new_daemon(**settings).start()
    first.kill()
    second.until(lambda: ledger.values("start") == ["worker", "host", "host"])


def test_a_rate_holds_across_hosts_without_spinning(new_daemon, redis, client, ledger):
    daemons = [new_daemon(default=LIMITED, queue={"limited": {"rate": "5/400ms"}}).start() for _ in range(2)]
    client.enqueue("Run", "record('before')")
    [before] = daemons[0].until(lambda: ledger.entries("before"))
    client.enqueue_many("Note", [[1]] * 25, queue="limited")
    daemons[0].until(lambda: redis.stat("processed") == 26)
    starts = sorted(run["at"] - before["at"] for run in ledger.entries("start"))
    assert all(start >= 0.4 * (n // 5) for n, start in enumerate(starts))
    assert claims(redis) < 400


def test_a_glob_gives_each_matching_queue_limits_of_its_own(daemon, redis, client, ledger):
    limits = {"hooks-*": {"max_running": 1}, "hooks-slow": {"rate": "1/h"}}
    daemon.configure(default={"queues": ["*"], "concurrency": 4}, queue=limits).start()
    for queue in ("hooks-a", "hooks-b", "hooks-slow"):
        client.enqueue_many("Gate", [[queue]] * 2, queue=queue, priority=1 if queue == "hooks-b" else None)
    daemon.until(lambda: len(ledger.values("start")) >= 3)
    client.enqueue("Note", "z", queue="z")
    daemon.until(ledger.values)
    assert sorted(ledger.values("start")) == ["hooks-a", "hooks-b", "hooks-slow", "z"]
    for queue in ("hooks-slow", "hooks-a", "hooks-b"):
        ledger.open_gate(queue)
    daemon.until(lambda: redis.stat("processed") == 6)
    assert len(redis.queued("hooks-slow")) == 1


def test_start_times_are_deleted_once_they_no_longer_count(daemon, redis, ledger):
    redis.push("Note")
    daemon.configure(queue={"default": {"rate": "1/100ms"}}, daemon={"dead_after": 1}).start().until(
        ledger.values
    )
    daemon.until(lambda: not redis.keys("*:starts:*") + redis.keys("*:expiries"))
