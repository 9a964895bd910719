"""Enqueueing from Python."""

import os
from datetime import datetime, timedelta

import pytest

import resqd
from resqd import config
from resqd.api import client as client_module


@resqd.job("Reports::Monthly", queue="reports")
def monthly(account, month="last", copies=1, *, note=None):
    return account, month


@pytest.fixture
def unconfigured(monkeypatch, tmp_path):
    monkeypatch.setattr(client_module._Default, "client", None)
    monkeypatch.setattr(config.reader, "DEFAULT_FILE", tmp_path / "absent.toml")
    monkeypatch.delenv("RESQD_REDIS_URL", raising=False)
    monkeypatch.delenv("RESQD_CONFIG", raising=False)


@pytest.fixture
def configured(unconfigured, redis):
    resqd.configure(redis.url)


def test_calls_become_positional_arguments(configured, redis):
    assert monthly(42) == (42, "last")
    monthly.enqueue(42, month="2026-12")
    monthly.enqueue(account=1, copies=2)
    monthly.enqueue(1, note="x")
    monthly.enqueue(1, {"note": "a value"})
    monthly.enqueue_many([[7], [8]])
    assert (
        redis.client.lindex("resque:queue:reports", 0)
        == b'{"class":"Reports::Monthly","args":[42,"2026-12"],"resqd_extra":{"v":1,"names":[null,"month"]}}'
    )
    assert [job["args"] for job in redis.queued("reports")[1:]] == [
        [1, "last", 2],
        [1, {"note": "x"}],
        [1, {"note": "a value"}, {}],
        [7],
        [8],
    ]


def test_using_leaves_the_original_alone(configured, redis):
    urgent = monthly.using(priority=10, queue="other")
    urgent.enqueue(1)
    urgent.using(priority=None).enqueue(2)
    monthly.enqueue(3)
    assert redis.keys("resque:queue:*") == [
        f"resque:queue:{name}" for name in ("other", "other_prioritized", "reports")
    ]


@pytest.mark.parametrize(
    "call",
    [
        lambda: monthly.enqueue(),
        lambda: monthly.enqueue(1, nope=2),
        lambda: monthly.enqueue(object()),
        lambda: monthly.enqueue(b"bytes"),
        lambda: monthly.enqueue(float("nan")),
        lambda: monthly.enqueue([{1: "a number as a key"}]),
        lambda: monthly.enqueue("\ud800"),
        lambda: monthly.enqueue("x" * 2**26),
        lambda: monthly.enqueue_many(["ab"]),
        lambda: monthly.using(at=datetime(2030, 1, 1)),  # noqa: DTZ001
        lambda: monthly.using(delay=1, at=2e9),
        lambda: monthly.using(delay=float("nan")),
        lambda: monthly.using(priority="high"),
        lambda: monthly.using(queue=""),
        lambda: monthly.using(priorty=1),
    ],
)
def test_a_bad_call_is_refused_and_writes_nothing(configured, redis, call):
    with pytest.raises((TypeError, ValueError)):
        call()
    assert redis.keys() == []


def test_enqueue_many_streams_and_says_how_far_it_got(client, redis):
    assert client.enqueue_many("J", ([n] for n in range(2500))) == 2500
    assert [job["args"] for job in redis.queued()] == [[n] for n in range(2500)]
    with pytest.raises(TypeError) as caught:
        client.enqueue_many("J", ([n if n < 1500 else object()] for n in range(2500)), queue="partial")
    assert caught.value.__notes__ == [f"The first {len(redis.queued('partial')):,} jobs were enqueued."]


def test_the_default_client_never_guesses(unconfigured, monkeypatch, tmp_path, redis):
    with pytest.raises(resqd.ConfigError, match="no Redis to use"):
        monthly.enqueue(1)
    monkeypatch.setenv("RESQD_CONFIG", str(file := tmp_path / "resqd.toml"))
    with pytest.raises(resqd.ConfigError, match="cannot read"):
        monthly.enqueue(1)
    file.write_text('redis = {url = "unix:///nonexistent", namespace = "mine"}')
    monkeypatch.setenv("RESQD_REDIS_URL", redis.url)
    monthly.enqueue(1)
    assert redis.keys() == ["mine:queue:reports", "mine:queues"]


def test_enqueueing_raises_while_redis_is_away_and_works_after(client, redis):
    client.enqueue("J")
    redis.kill()
    with pytest.raises(resqd.StoreError, match=f"127.0.0.1:{redis.port}"):
        client.enqueue("J")
    redis.start()
    assert client.enqueue("J")


def test_a_forked_child_uses_its_own_connection(client, redis):
    client.enqueue("J")
    before = redis.client.info("stats")["total_connections_received"]
    if not (pid := os.fork()):
        os._exit(not client.enqueue("J"))
    assert os.waitpid(pid, 0)[1] == 0
    client.enqueue("J")
    assert (len(redis.queued()), redis.client.info("stats")["total_connections_received"]) == (3, before + 1)


def test_current_outside_a_job():
    with pytest.raises(LookupError):
        resqd.current()


@pytest.mark.parametrize("delay", [-0.001, -1, timedelta(microseconds=-3), "-0.2", "-5s"])
def test_a_delay_below_zero_means_now(client, redis, delay):
    client.enqueue("J", delay=delay)
    assert (len(redis.queued()), resqd.Snooze(delay).delay) == (1, 0)


@pytest.mark.parametrize("option", ["delay", "unique_for"])
def test_a_bad_duration_names_its_option(client, option):
    with pytest.raises(ValueError, match=f"^{option}: .*ambiguous.*'1M'"):
        client.enqueue("J", **{option: "1M"})


def test_a_unique_key_belongs_to_its_jobs_name(client):
    assert [client.enqueue(name, n, unique="42") for n, name in enumerate("ABA")] == [True, True, False]
    added = [client.enqueue_active_job(name, n, unique="42") for n, name in enumerate("CDCA")]
    assert added == [True, True, False, False]


def test_locks_on_arguments_have_the_digests_that_0_1_0_stored(client, redis):
    client.enqueue("J", 1, {"b": "é", "a": None}, unique=True)
    client.enqueue_active_job("RailsJob", 1, keywords={"a": 2}, unique=True)
    assert [key.rpartition(":")[2] for key in redis.keys("resque:resqd:1:unique:*")] == [
        "161767e301891fe5df8e36f24d318c37",
        "36a0893a13f83b52762d5ee63bd27ece",
    ]


def test_active_job_is_told_its_priority_with_the_lowest_first(client, redis):
    client.enqueue_active_job("RailsJob", priority=7)
    [(member, score)] = redis.client.zrange("resque:queue:default_prioritized", 0, -1, withscores=True)
    assert (score, b'"priority":-7,' in member) == (7, True)
