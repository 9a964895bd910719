"""A unique job's lock is held from its enqueue until it ends, in any way."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import until


def locks(redis):
    return redis.keys("resque:resqd:1:unique:*")


def test_uniqueness_is_by_name_and_arguments_or_by_key(client, redis):
    assert client.enqueue("J", {"a": 1, "b": 2}, unique=True)
    assert not client.enqueue("J", {"b": 2, "a": 1}, unique=True, queue="other")
    assert client.enqueue("K", {"a": 1, "b": 2}, unique=True)
    assert client.enqueue("J", 1, unique="key", delay=60)
    assert not client.enqueue("J", 2, unique="key")
    assert client.enqueue("K", 2, unique="key")
    assert client.enqueue_many("J", [[1], [2], [1]], unique=True) == 2
    assert [client.enqueue_active_job("RailsJob", 1, unique=True) for _ in range(2)] == [True, False]
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: client.enqueue("Race", unique=True), range(50))) == 1


def test_a_lock_expires_and_a_late_job_does_not_release_its_successors(daemon, client, redis, ledger):
    client.enqueue("Note", unique="key", unique_for="50ms")
    until(lambda: client.enqueue("Note", unique="key", queue="unserved"))
    daemon.start().until(lambda: redis.stat("processed"))
    assert len(locks(redis)) == 1


@pytest.mark.parametrize("priority", [None, 5])
def test_every_ending_releases_the_lock(new_daemon, client, redis, priority):
    calls = [("Note", n) for n in range(100)] + [
        ("Fail", 1),
        ("Die", "kill"),
        ("Stuck", "sleep"),
        ("Unknown", 1),
    ]
    for name, value in calls:
        assert client.enqueue(name, value, unique=True, priority=priority)
    assert len(locks(redis)) == 104
    daemons = [new_daemon().start() for _ in range(2)]
    daemons[0].until(lambda: redis.stat("processed") == 104)
    assert locks(redis) == []


def test_the_lock_is_held_while_running_through_a_crash_and_between_retries(daemon, client, redis, ledger):
    client.enqueue("Fail", unique=True)
    client.enqueue("Note", unique=True)
    client.enqueue("Gate", "g", unique=True)
    daemon.configure(jobs={"retries": 1, "backoff": "1h"}).start()
    daemon.until(lambda: redis.stat("processed") == 2 and "g" in ledger.values("start"))
    daemon.kill()
    daemon.start().until(lambda: ledger.values("start").count("g") == 2)
    assert not client.enqueue("Fail", unique=True)
    assert not client.enqueue("Gate", "g", unique=True)
    assert client.enqueue("Note", unique=True, queue="unserved")
    ledger.open_gate("g")
    daemon.until(lambda: client.enqueue("Gate", "g", unique=True))
