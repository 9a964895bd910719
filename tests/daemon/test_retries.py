"""Retries, snoozing and aborting, with two daemons on the queue."""

import json
import re

import pytest


@pytest.fixture
def start(new_daemon):
    def start(**policy):
        return [new_daemon(jobs={"backoff": "20ms", **policy}).start() for _ in range(2)]

    return start


def events(daemons, name):
    return [event for daemon in daemons for event in daemon.events(name)]


def test_attempts_count_per_job_and_only_the_last_failure_is_recorded(start, redis, client, ledger):
    daemons = start(retries=2)
    client.enqueue_many("Fail", [["same"]] * 2, priority=7)
    daemons[0].until(lambda: len(redis.failures()) == len(events(daemons, "job.failed")) == 2)
    runs = ledger.entries("start")
    assert sorted(run["attempt"] for run in runs) == [1, 1, 2, 2, 3, 3]
    assert (len({run["id"] for run in runs}), {run["priority"] for run in runs}) == (2, {7})
    assert len(events(daemons, "job.retrying")) == 4
    assert sorted(entry["will_retry"] for entry in ledger.entries("on_failure")) == [False] * 2 + [True] * 4
    assert (redis.stat("processed"), redis.stat("failed")) == (6, 2)

    redis.push_raw(json.dumps(redis.failures()[0]["payload"]))  # As resque-web retries.
    daemons[0].until(lambda: len(redis.failures()) == 3)
    assert [run["attempt"] for run in ledger.entries("start")[6:]] == [1, 2, 3]


def test_a_retry_waits_out_its_delay_and_keeps_its_arguments_exactly(start, redis, ledger):
    daemons = start(retries=5, backoff=["100ms", "300ms"])
    redis.push("Fail", [2**70, [], {}], 3)
    assert daemons[0].until(ledger.values) == [[2**70, [], {}]]
    first, second, third = (run["at"] for run in ledger.entries("start"))
    assert second - first >= 0.1
    assert third - second >= 0.3
    assert redis.failures() == []


def test_crashes_and_timeouts_are_retried(start, redis, ledger):
    daemons = start(retries=1)
    redis.push("Die", "segfault")
    redis.push("Stuck", "sleep")
    daemons[0].until(lambda: len(redis.failures()) == 2)
    assert sorted(ledger.values("start")) == ["segfault", "segfault", "sleep", "sleep"]


def test_retry_on_and_abort(start, redis, ledger):
    daemons = start(retries=1, retry_on=["LookupError", "resqd.Abort"])
    for name in ("KeyError", "OSError", "resqd.Abort"):
        redis.push("Raise", name, "why")
    daemons[0].until(lambda: len(redis.failures()) == 3)
    assert sorted(ledger.values("start")) == ["KeyError", "KeyError", "OSError", "resqd.Abort"]


def test_policy_in_code(daemon, redis, ledger):
    daemon.write_jobs("""
        import resqd, ledger
        @resqd.job("Function", retries=2, backoff=0, retry_on=ArithmeticError)
        def function(): ledger.record("end", "function"); 1 / 0
        class Class:
            retries, backoff = 1, "1ms"
            def perform(self): ledger.record("end", "class"); 1 / 0
    """)
    redis.push("Function")
    redis.push("Class")
    daemon.start().until(lambda: len(redis.failures()) == 2)
    assert sorted(ledger.values()) == ["class"] * 2 + ["function"] * 3


def test_snoozing_spends_no_retry(start, redis, ledger):
    daemons = start()
    redis.push("Raise", "resqd.Snooze", "10ms")
    daemons[0].until(lambda: len(ledger.entries("start")) > 3)
    ledger.open_gate("resqd.Snooze")
    daemons[0].until(lambda: redis.stat("processed"))
    assert len({(run["id"], run["attempt"]) for run in ledger.entries("start")}) == 1
    assert (redis.stat("processed"), redis.failures(), ledger.entries("on_failure")) == (1, [], [])


def test_task_groups_are_retried_and_keep_their_timeout_and_their_tasks_frames(daemon, redis):
    daemon.write_jobs("""
        import asyncio, resqd

        async def fetch(seconds):
            try:
                await asyncio.sleep(seconds)
            finally:
                raise ConnectionError("down")

        @resqd.job("Fetch", retries=1, backoff=0, retry_on=[ConnectionError], timeout=1)
        async def fetch_all(seconds):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(fetch(seconds))
    """).start()
    redis.push("Fetch", 0)
    [retried] = daemon.await_event("job.failed")
    assert retried["attempt"] == 2
    assert any(re.search(r"myjobs.py:8\b.*fetch", line) for line in retried["backtrace"])
    redis.push("Fetch", 600)
    timed_out = daemon.await_event("job.failed", 2)[1]
    assert timed_out["attempt"] == 1
    assert "resqd.Timeout" in timed_out["error"]
