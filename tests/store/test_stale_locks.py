"""A uniqueness lock goes when its job has been removed by others, and never while its job lives."""

import json

import pytest

from resqd.config import read_section
from resqd.config.settings import Redis
from resqd.store import Server, leases, locks
from resqd.supervisor.recovery import stale_locks


@pytest.fixture
def server(redis):
    return Server(read_section(Redis, {"url": redis.url}))


def held(redis):
    return len(redis.keys("resque:resqd:1:unique:*"))


def audit(server, queue="default", between_steps=lambda: None, schedule_locks=()):
    for _ in stale_locks.audit(server, queue, schedule_locks):
        between_steps()


def test_remove_queue_frees_unique_jobs_and_schedules(daemon, redis, client):
    schedule = {"tick": {"job": "Note", "every": "200ms", "overlap": False, "queue": "idle"}}
    assert client.enqueue("Note", queue="idle", unique=True)
    daemon.configure(schedule=schedule).start().await_event("schedule.skipped", 8)

    def last_run():
        return json.loads(daemon.command("delayed schedules", "--json").stdout)[0]["last_run"]

    assert redis.client.time()[0] + 1 - daemon.until(last_run) > 1.4  # The skipped ticks were no runs.
    redis.client.srem("resque:queues", "idle")
    redis.client.delete("resque:queue:idle")
    assert daemon.await_event("locks.freed")[0]["locks"] == 2
    assert client.enqueue("Note", queue="idle", unique=True)
    daemon.await_event("schedule.fired", 2)


def test_only_the_removed_jobs_lose_their_locks(server, redis, client):
    for name in ("leased", "parked", "removed"):
        client.enqueue(name, unique=True)
    client.enqueue_many("Filler", [[]] * 3000)
    client.enqueue_many("Queued", ([n] for n in range(1500)), unique=True)
    client.enqueue("Ranked", unique=True, priority=-1)
    client.enqueue("Delayed", unique=True, delay="1h")
    for worker in ("leased", "parked"):
        leases.register(server, worker, "daemon", 60, 0, {})
        leases.claim(server, worker, 1, leases.Exchange(lanes=["0"]), leases.Sources.of(["default"]))
    redis.client.rename("resque:queue:default", "aside")
    redis.client.set("resque:queue:default", "the wrong type")
    leases.close(server, "parked", 1, [])
    redis.client.rename("aside", "resque:queue:default")
    assert b"removed" in redis.client.lpop("resque:queue:default")

    everyone = [holder for batch in locks.holders(server, "default") for holder in batch]
    assert len(locks.missing(server, "default", everyone)) == 1
    audit(server)
    assert held(redis) == 1504
    assert client.enqueue("removed", unique=True)


def test_a_job_that_moves_during_every_step_keeps_its_lock(server, redis, client):
    client.enqueue("Restless", unique=True)
    keys = ["resque:queue:default", "resque:queue:default_prioritized"]

    for first_move in range(12):
        steps = iter(range(100))

        def move(steps=steps, first_move=first_move):
            if next(steps) >= first_move:
                source, target = keys if redis.client.exists(keys[0]) else keys[::-1]
                redis.client.rename(source, target)

        audit(server, between_steps=move)
        assert held(redis) == 1


@pytest.mark.parametrize(
    ("worker", "heartbeat", "kept"),
    [
        ("app1:7:default", None, 1),
        ("app1:7:mail,*", None, 1),
        ("app1:7:default_prioritized", None, 1),
        ("app1:7:mail", None, 0),
        ("app1:7:default", "2020-01-01T00:00:00+00:00", 0),
    ],
)
def test_a_job_that_ruby_may_be_running_keeps_its_lock_until_it_expires(
    server, redis, client, worker, heartbeat, kept
):
    redis.client.sadd("resque:workers", worker)
    if heartbeat:
        redis.client.hset("resque:workers:heartbeat", worker, heartbeat)
    client.enqueue("Lasting", unique=True)
    client.enqueue("Brief", unique=True, unique_for=1e-6)
    redis.client.delete("resque:queue:default")
    audit(server)
    assert held(redis) == kept
    assert bool(redis.keys("*holders*") + redis.keys("*locked-queues")) == bool(kept)


def test_a_schedule_fires_again_once_ruby_has_run_its_job(daemon, redis):
    redis.client.sadd("resque:workers", "app1:7:ruby")
    schedule = {"tick": {"job": "Report", "every": "200ms", "overlap": False, "queue": "ruby"}}
    daemon.configure(schedule=schedule).start().await_event("schedule.fired")
    assert redis.client.lpop("resque:queue:ruby")
    daemon.await_event("schedule.fired", 2)


def test_a_tick_keeps_its_lock_while_ruby_takes_and_runs_it(server, redis, client, monkeypatch):
    monkeypatch.setattr(stale_locks, "_SHOWN_WITHIN", 0.2)
    redis.client.sadd("resque:workers", "app1:7:default")
    client.enqueue("Tick", unique=True)
    client.enqueue("Other", unique=True)
    tick, _ = map(json.loads, redis.client.lpop("resque:queue:default", 2))
    names = [tick["resqd"]["unique"].partition(".")[0]]
    missing = locks.missing

    def show_only_now(*args):
        redis.client.set("resque:worker:app1:7:default", json.dumps({"queue": "default", "payload": tick}))
        return missing(*args)

    with monkeypatch.context() as patch:
        patch.setattr(locks, "missing", show_only_now)
        audit(server, schedule_locks=names)
    audit(server, schedule_locks=names)
    assert held(redis) == 2
    redis.client.delete("resque:worker:app1:7:default")
    audit(server, schedule_locks=names)
    assert held(redis) == 1
    assert client.enqueue("Tick", unique=True)
