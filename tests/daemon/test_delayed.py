"""Delayed jobs in resque-scheduler's keys."""

import time
from datetime import UTC, datetime

import pytest

import resqd
from tests.support import producers


def add_due(redis, *entries, second=1000):
    redis.client.rpush(f"resque:delayed:{second}", *entries)
    redis.client.zadd("resque:delayed_queue_schedule", {second: second})


def test_a_job_never_runs_early(new_daemon, client, ledger):
    daemons = [new_daemon().start() for _ in range(2)]
    due = time.time() + 0.7
    client.enqueue("Note", "far", delay="1h")
    client.enqueue("Note", "at", at=due)
    client.enqueue("Note", "in", delay=0.7, priority=3)
    client.enqueue("Note", "unique", delay=0.7, unique=True)
    daemons[0].until(lambda: len(ledger.values()) == 3)
    assert {run["value"]: run["priority"] for run in ledger.entries("start")} == {
        "at": None,
        "in": 3,
        "unique": None,
    }
    assert min(run["at"] for run in ledger.entries("start")) >= due


def test_many_due_at_once_are_moved_once_in_order_by_several_daemons(new_daemon, redis, client):
    daemons = [new_daemon().start() for _ in range(3)]
    client.enqueue_many("Elsewhere", ([n // 2] for n in range(6000)), queue="q", at=int(time.time()) + 1)
    daemons[0].until(lambda: not redis.keys("resque:delayed*"))
    assert redis.queued("q") == [{"class": "Elsewhere", "args": [n // 2]} for n in range(6000)]
    assert redis.keys("resque:timestamps*") == []


def test_bad_entries_fail_and_block_nothing(daemon, redis, ledger):
    redis.client.zadd("resque:delayed_queue_schedule", {1: 1, 2: 2})
    redis.client.set("resque:delayed:2", "no list")
    redis.client.set("resque:delayed:last_enqueued_at", "no bucket")
    add_due(redis, b"\xff", '{"class":"Note","args":[]}', '{"class":"Note","args":[1],"queue":"default"}')
    daemon.start().until(ledger.values)
    assert [record["exception"] for record in redis.failures()] == ["resqd.InvalidPayload"] * 2
    assert redis.keys("resque:delayed*") == ["resque:delayed:2", "resque:delayed:last_enqueued_at"]


@pytest.mark.parametrize(
    "lock", ["resque:resque:resque_scheduler_master_lock", "resque:resque_scheduler_leader_lock"]
)
def test_it_stands_aside_for_another_scheduler(daemon, redis, ledger, lock):
    redis.client.set(lock, "app1:4242")
    add_due(redis, '{"class":"Note","args":["delayed"],"queue":"default"}')
    redis.push("Fail", "retried", 2)  # Retries are resqd's own, so they go on.
    daemon.configure(jobs={"retries": 1, "backoff": "100ms"}).start().until(ledger.values)
    assert (ledger.values(), redis.client.llen("resque:delayed:1000")) == (["retried"], 1)
    redis.client.delete(lock)
    daemon.until(lambda: "delayed" in ledger.values())
    assert not redis.client.exists(lock)


def test_the_real_node_scheduler_beside_resqd_doubles_nothing(new_daemon, redis, client, ledger):
    daemons = [new_daemon().start() for _ in range(2)]
    script = """
        for (let n = 0; n < 600; n++) await queue.enqueueIn(n % 3 * 1000, "default", "Note", [n]);
        const scheduler = new Scheduler({connection, timeout: 50});
        await scheduler.connect();
        await scheduler.start();
        await new Promise(resolve => scheduler.on("transferredJob", resolve));
        console.log("moving");
        await new Promise(resolve => { process.on("SIGTERM", resolve); console.log("listening"); });
        await scheduler.end();
    """
    with producers.start_node(redis, script) as node:
        daemons[0].until(lambda: redis.client.exists("resque:resque_scheduler_leader_lock"))
        client.enqueue_many("Note", ([n] for n in range(600, 900)), delay=0.5)
        assert [node.stdout.readline() for _ in range(2)] == ["moving\n", "listening\n"]
        daemons[0].until(lambda: len(ledger.values()) >= 900 and not redis.keys("resque:delayed:*"))
        node.terminate()
    client.enqueue("Note", 900, delay=0.1)
    daemons[0].until(lambda: 900 in ledger.values())
    assert sorted(ledger.values()) == list(range(901))


@pytest.mark.parametrize(
    ("namespace", "lock", "is_taken_first"),
    [
        ("shop", "shop:shop:resque_scheduler_master_lock", True),
        ("shop", "shop:shop:staging:resque_scheduler_master_lock", True),
        ("a:b", "a:b:a:b:staging:resque_scheduler_master_lock", False),
        ("", ":resque_scheduler_master_lock", True),
    ],
)
def test_rubys_lock_is_found_under_any_namespace_and_prefix(
    daemon, redis, ledger, namespace, lock, is_taken_first
):
    client, prefix = resqd.Client(redis.url, namespace=namespace), namespace and f"{namespace}:"
    redis.client.mset({f"filler {n}": 1 for n in range(30_000)})
    daemon.configure(redis={"namespace": namespace}, jobs={"retries": 1, "backoff": "200ms"})
    if not is_taken_first:
        client.enqueue("Note", "before", at=1)
        daemon.start().until(ledger.values)
    redis.client.set(lock, "app1:4242")
    if not is_taken_first:
        daemon.until(lambda: redis.client.exists(f"{prefix}resqd:1:scheduler-locks"), timeout=5)
    client.enqueue("Note", "delayed", at=1000)
    client.enqueue("Fail", "retried", 2)
    if is_taken_first:
        daemon.start()
    daemon.until(lambda: "retried" in ledger.values())
    assert redis.client.llen(f"{prefix}delayed:1000") == 1
    redis.client.delete(lock)
    daemon.until(lambda: "delayed" in ledger.values())


def test_a_time_before_1970_is_due(client, daemon, ledger):
    client.enqueue("Note", 1, at=-0.5)
    client.enqueue("Note", 2, at=datetime(1969, 1, 1, tzinfo=UTC), unique=True)
    daemon.start().until(lambda: sorted(ledger.values()) == [1, 2])
