"""Redis goes away, forgets, refuses and fills up."""

import json
import random
import signal

import pytest

import resqd
from resqd.config import read_section
from resqd.config.settings import Redis
from resqd.store import Server
from tests.support.waiting import until


def crash(redis):
    redis.client.save()
    redis.kill()


def test_redis_down_at_the_start(daemon, redis, ledger):
    redis.kill()
    daemon.environment["WATCHDOG_USEC"] = "200000"
    daemon.start().until(lambda: daemon.notifications.count("WATCHDOG=1") > 20)
    assert daemon.status_line().startswith("Waiting for Redis")
    daemon.reload()
    redis.start().push("Note", 1)
    daemon.until(ledger.values)
    daemon.await_event("redis.restored")
    assert len(daemon.events("redis.unavailable")) == 1


def test_results_are_held_through_a_restart_with_a_slow_load(daemon, redis, ledger):
    redis.client.config_set("rdbcompression", "no")  # Redis answers LOADING after each 2 MB that it reads.
    redis.client.mset({f"filler{n}": "x" * 20_000 for n in range(1500)})
    redis.push("Gate", "g")
    redis.push("Run", "record('start'); pass_gate('g'); 1 / 0")
    daemon.configure(default={"concurrency": 2}).start().until(lambda: len(ledger.entries("start")) == 2)
    crash(redis)
    ledger.open_gate("g")
    daemon.await_event("job.failed")
    redis.start("--key-load-delay", 1000)
    daemon.until(lambda: redis.stat("processed") == 2)
    assert [record["exception"] for record in redis.failures()] == ["ZeroDivisionError"]
    assert len(ledger.entries("start")) == 2
    daemon.await_event("redis.restored")
    assert len(daemon.events("redis.unavailable")) == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_results_outlive_a_daemon_that_ends_while_redis_is_away(daemon, redis, ledger, number):
    redis.push("Gate", "g")
    redis.push("Run", "record('start'); pass_gate('g'); 1 / 0")
    daemon.configure(default={"concurrency": 2}).start().until(lambda: len(ledger.entries("start")) == 2)
    crash(redis)
    ledger.open_gate("g")
    daemon.until(lambda: daemon.events("job.failed") and daemon.events("job.done"))
    daemon.signal(number)
    assert daemon.wait() == (0 if number == signal.SIGTERM else -number)
    redis.start()
    daemon.start().stop()
    assert [record["exception"] for record in redis.failures()] == ["ZeroDivisionError"]
    assert (redis.stat("processed"), len(ledger.entries("start")), redis.leftovers()) == (2, 2, [])


@pytest.mark.parametrize("command", ["FLUSHALL", "SCRIPT FLUSH", "restart"])
def test_redis_forgets(daemon, redis, ledger, command):
    redis.push("Gate", "g")
    daemon.configure(default={"concurrency": 2}).start().until(lambda: ledger.entries("start"))
    if command == "restart":
        redis.kill()
        redis.start()
    else:
        redis.client.execute_command(*command.split())
    redis.push("Note", 1)
    daemon.until(ledger.values)
    ledger.open_gate("g")
    daemon.until(lambda: len(redis.workers()) == 2 and ledger.values() == [1, "g"])
    daemon.stop()
    assert redis.leftovers() == []


def test_redis_returns_to_an_older_state(daemon, redis, client, ledger):
    client.enqueue("Gate", "g")
    client.enqueue_many("Note", ([n] for n in range(50)))
    daemon.start().until(lambda: ledger.entries("start"))
    redis.client.save()
    ledger.open_gate("g")
    daemon.until(lambda: redis.stat("processed") == 51)
    redis.kill()
    redis.start()
    daemon.until(lambda: redis.stat("processed") == 51)
    assert ledger.values() == ["g", *range(50)] * 2


def test_a_read_only_replica_is_waited_out(daemon, redis, new_redis, ledger):
    redis.push("Gate", "g")
    daemon.start().until(lambda: ledger.entries("start"))
    redis.client.execute_command("REPLICAOF", "127.0.0.1", new_redis().port)
    ledger.open_gate("g")
    assert "only" in daemon.await_event("redis.unavailable")[0]["error"].lower()
    redis.client.execute_command("REPLICAOF", "NO", "ONE")
    daemon.until(lambda: redis.stat("processed") == 1)


@pytest.mark.parametrize("how", ["crash", "demotion"])
def test_sentinel_failover(daemon, redis, new_redis, tmp_path, ledger, how):
    redis.client.config_set("repl-diskless-sync-delay", 0)
    replica = new_redis("--replicaof", "127.0.0.1", redis.port).start()
    until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    (file := tmp_path / "sentinel.conf").write_text(
        f"sentinel monitor main 127.0.0.1 {redis.port} 1\nsentinel down-after-milliseconds main 1000\n"
        "sentinel failover-timeout main 2000\n"
    )
    sentinel = new_redis("--sentinel", config_file=file).start()
    until(
        lambda: [one for one in sentinel.client.sentinel_slaves("main") if one["master-link-status"] == "ok"]
    )
    addresses = [f"127.0.0.1:{new_redis().port}", f"127.0.0.1:{sentinel.port}"]
    daemon.configure(redis={"url": "redis:///0", "sentinel": {"addresses": addresses, "master": "main"}})
    redis.push("Run", "record('start'); pass_gate('g'); 1 / 0")
    daemon.start().until(lambda: replica.keys("resque:worker:*default"))
    if how == "crash":
        redis.kill()
    else:
        sentinel.client.execute_command("SENTINEL", "FAILOVER", "main")
    until(lambda: "+promoted-slave" in (sentinel.folder / "log").read_text())
    replica.client.connection_pool.disconnect()  # A promotion drops all clients.
    if how == "demotion":
        redis.client.execute_command("REPLICAOF", "127.0.0.1", replica.port)
    ledger.open_gate("g")
    assert daemon.until(replica.failures)[0]["exception"] == "ZeroDivisionError"
    replica.push("Note", "after")
    daemon.until(ledger.values)
    assert len(ledger.entries("start")) == 2


def test_lost_replies_lose_and_double_nothing(daemon, redis, proxy, ledger):
    chance = random.Random(1)
    proxy.loses_reply = lambda request: b"EVAL" in request and chance.random() < 0.2
    calls = [
        {"class": "Fail", "args": [n, 2 if n % 20 else 0]} if n % 10 == 0 else {"class": "Note", "args": [n]}
        for n in range(600)
    ]
    calls[55::100] = [{"class": "Note", "args": [n, 0.05]} for n in range(55, 600, 100)]
    redis.push_raw(*map(json.dumps, calls))
    daemon.configure(
        redis={"url": proxy.url}, default={"concurrency": 2}, jobs={"retries": 1, "backoff": "1ms"}
    )
    daemon.start().until(lambda: redis.stat("processed") == 660)
    daemon.stop()
    assert proxy.lost > 10
    assert sorted(ledger.values()) == [n for n in range(600) if n % 20]
    assert sorted(record["payload"]["args"][0] for record in redis.failures()) == list(range(0, 600, 20))
    assert (redis.stat("processed"), len(ledger.entries("start"))) == (660, 660)


def test_connections_dropped_silently(daemon, redis, proxy, ledger):
    daemon.configure(redis={"url": proxy.url}, daemon={"poll_interval": 1}).start()
    proxy.forget_connections()
    redis.push("Note", 1)
    assert daemon.until(ledger.values) == [1]
    daemon.until(lambda: redis.stat("processed"))


def test_queues_drain_while_redis_is_full(daemon, redis, client, ledger):
    client.enqueue_many("Note", ([n] for n in range(300)))
    client.enqueue("Note", "ranked", priority=1)
    client.enqueue("Note", "delayed", at=1)
    client.enqueue("Fail", "retried")
    client.enqueue("Die", "kill")
    redis.client.config_set("maxmemory", 1)
    with pytest.raises(resqd.StoreError, match="maxmemory"):
        client.enqueue("Note", "refused")
    daemon.configure(jobs={"retries": 1, "backoff": "1ms"}).start().until(
        lambda: redis.stat("processed") == 306
    )
    daemon.stop()
    assert (len(redis.failures()), redis.leftovers(), daemon.events("redis.unavailable")) == (2, [], [])


def test_a_queue_of_the_wrong_type_is_left_alone_and_reported_once(daemon, redis, ledger):
    redis.client.zadd("resque:queue:jesque", {'{"class":"Note","args":["future"]}': 2e12})
    redis.client.set("resque:queue:default_prioritized", "text")
    for key in ("stat:processed", "pause-all-workers"):
        redis.client.rpush(f"resque:{key}", "a list")
    redis.client.set("resque:workers", "text")
    redis.push("Note", 1)
    daemon.configure(default={"queues": ["jesque", "default"], "concurrency": 2}).start().until(ledger.values)
    daemon.stop()
    assert sorted(event["queue"] for event in daemon.events("queue.skipped")) == [
        "default_prioritized",
        "jesque",
    ]
    assert (ledger.values(), redis.client.zcard("resque:queue:jesque")) == ([1], 1)


def test_what_a_key_of_the_wrong_type_will_not_take_is_kept_until_it_does(daemon, redis, ledger):
    redis.client.set("resque:failed", "text")
    redis.push("Fail", 1)
    redis.push("Gate", "g")
    daemon.configure(daemon={"shutdown_grace": 0, "dead_after": 2}).start().until(
        lambda: "g" in ledger.values("start")
    )
    redis.client.set("resque:queue:default", "text")
    daemon.stop()
    daemon.start().await_event("redis.jobs_parked")
    redis.client.delete("resque:failed", "resque:queue:default")
    daemon.until(lambda: len(redis.failures()) == 1 and ledger.values("start") == [1, "g", "g"])


def test_a_claim_that_fails_halfway_repeats_nothing(daemon, redis, client, ledger):
    client.enqueue("Run", "record('start'); pass_gate('g'); 1 / 0")
    client.enqueue_many("Note", ([n] for n in range(20)))
    daemon.start().until(lambda: ledger.entries("start"))
    redis.client.execute_command("ACL", "SETUSER", "default", "-lpop")
    ledger.open_gate("g")
    daemon.await_event("redis.unavailable")
    redis.client.execute_command("ACL", "SETUSER", "default", "+lpop")
    daemon.until(lambda: len(ledger.values()) >= 20)
    daemon.stop()
    assert (ledger.values(), len(redis.failures()), redis.stat("processed")) == (list(range(20)), 1, 21)


def test_nonsense_in_resqds_own_keys_stops_nothing(daemon, redis, ledger):
    for key in ("delayed_queue_schedule", "resqd:1:paused", "resqd:1:waiting"):
        redis.client.set(f"resque:{key}", "text")
    daemon.configure(schedule={"tick": {"job": "Note", "every": "100ms"}}).start().until(ledger.values)
    inbox = "resque:resqd:1:inbox:" + daemon.events("daemon.starting")[0]["daemon"]
    redis.client.rpush(inbox, b"\xff", "{}", "[]", '{"token": "t", "worker": []}')
    redis.client.hset("resque:resqd:1:schedules", *redis.client.hkeys("resque:resqd:1:schedules"), "nonsense")
    before = len(ledger.values())
    daemon.until(lambda: len(ledger.values()) > before + 3 and not redis.client.exists(inbox))
    daemon.stop()
    assert daemon.events("redis.unavailable") == []


def test_a_snapshot_with_the_lease_of_a_replaced_worker_stalls_nothing(daemon, redis, client, ledger):
    daemon.configure(queue={"default": {"max_running": 1}}).start()
    client.enqueue("Gate", "g")
    daemon.until(lambda: ledger.entries("start"))
    redis.client.save()
    ledger.open_gate("g")
    [old] = redis.workers()
    daemon.reload()
    daemon.until(lambda: old not in redis.workers())
    redis.kill()
    redis.start().push("Note", "next")
    daemon.until(lambda: ledger.values() == ["g", "g", "next"])
    daemon.stop()
    assert redis.leftovers() == []


def test_idle_workers_give_up_what_a_snapshot_says_they_hold(daemon, redis, client, ledger):
    daemon.configure(default={"concurrency": 3}).start()
    client.enqueue("Gate", "g")
    daemon.until(lambda: ledger.entries("start"))
    redis.client.save()
    ledger.open_gate("g")
    daemon.until(lambda: redis.stat("processed"))
    redis.kill()
    redis.start()
    daemon.until(lambda: ledger.values() == ["g", "g"])
    redis.client.flushall()
    daemon.until(lambda: len(redis.workers()) == 3)


def test_a_place_whose_lease_is_gone_is_freed(daemon, redis, ledger):
    redis.client.sadd("resque:resqd:1:running:default", "nobody")
    redis.push("Note")
    daemon.configure(queue={"default": {"max_running": 1}}).start().until(ledger.values)


@pytest.mark.parametrize("how", [["Raise", "ValueError"], ["Run"]], ids=["raises", "crashes"])
def test_a_record_may_be_longer_than_any_argument_that_redis_takes(daemon, redis, client, ledger, how):
    redis.client.config_set("proto-max-bulk-len", "1mb")
    name, *args = how
    text = "x" * (2**20 - 70)
    redis.push(name, *args, text if args else f"os._exit(1) #{text}")
    client.enqueue("Note", "next")
    client.enqueue("Note", "y" * 2**21, at=1)
    daemon.configure(jobs={"retries": 1, "backoff": "1ms"}).start().until(
        lambda: redis.stat("processed") == 4
    )
    [record] = redis.failures()
    assert record["payload"]["args"][-1].endswith(text)
    daemon.stop()
    daemon.command("failed retry", "--all")
    assert (len(redis.queued()), daemon.events("redis.unavailable")) == (1, [])


def test_a_full_redis_is_reported_and_can_still_be_operated(daemon, redis, client, ledger):
    client.enqueue("Gate", "g")
    daemon.configure(daemon={"dead_after": 2}).start().until(lambda: redis.keys("resque:worker:*default"))
    redis.client.config_set("maxmemory", 1)
    status = daemon.command("status", check=False)
    assert (status.returncode, "Redis is full" in status.stdout) == (1, True)
    daemon.command("pause")
    daemon.command("pause", "default")
    daemon.command("cancel", ledger.entries("start")[0]["id"])
    daemon.await_event("redis.full")
    redis.client.config_set("maxmemory", 0)
    daemon.command("status")


def test_eviction_takes_nothing_that_correctness_needs(daemon, redis, client, ledger):
    redis.client.set("resque:solo:queue:other:job:1", 1)
    client.enqueue("Note", "first", queue="limited")
    client.enqueue("Note", "second", queue="limited")
    client.enqueue("Gate", "g", unique=True, priority=-1)
    pool = {"queues": ["limited", "default"]}
    daemon.configure(default=pool, queue={"limited": {"rate": "1/h"}}).start()
    daemon.until(lambda: "g" in ledger.values("start") and redis.keys("*plugin-locks"))
    redis.client.config_set("maxmemory-policy", "volatile-lru")
    redis.client.config_set("maxmemory", 1)
    daemon.until(lambda: not redis.client.info("keyspace")["db0"]["expires"])
    redis.client.config_set("maxmemory", 0)
    assert not client.enqueue("Gate", "g", unique=True)
    client.enqueue("Note", "last")
    ledger.open_gate("g")
    daemon.until(lambda: "last" in ledger.values())
    assert ledger.values() == ["first", "g", "last"]
    assert (redis.keys("*:unique:*"), len(redis.keys("*plugin-locks"))) == ([], 1)


def test_one_refused_command_costs_no_connection(redis):
    server = Server(read_section(Redis, {"url": redis.url}))
    first = server.call("CLIENT", "ID")
    redis.client.execute_command("ACL", "SETUSER", "default", "-scan")
    with pytest.raises(resqd.StoreError, match="refused SCAN"):
        server.call("SCAN", 0)
    assert server.call("CLIENT", "ID") == first


def test_work_that_is_not_moving_is_unhealthy(daemon, redis, client):
    daemon.start().command("status")
    client.enqueue("Note", queue="mistyped")
    redis.client.set("resque:resque_scheduler_leader_lock", "a scheduler that hangs")
    client.enqueue("Note", at=1)
    assert json.loads(daemon.command("status", "--json", check=False).stdout)["problems"][0].endswith(
        "mistyped"
    )
    daemon.command("pause", "mistyped")
    [problem] = json.loads(daemon.command("status", "--json", check=False).stdout)["problems"]
    assert problem.startswith("delayed jobs are overdue by")
