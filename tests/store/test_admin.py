"""The admin API on what any Resque may have stored."""

import json
from datetime import UTC, datetime

import pytest

import resqd
from resqd.admin import Change, Filter
from resqd.model.job import Job
from resqd.wire.plugin_locks import lock_names
from resqd.wire.records import ErrorReport, failure_record
from tests.support.failures import fail, record

ALL = Filter()
THEN = datetime(2027, 1, 2, 3, 48, 46, tzinfo=UTC).timestamp()


def firsts(entries):
    return [entry.args[0] for entry in entries]


@pytest.mark.parametrize(
    "written",
    [
        "2027/01/02 03:48:46 UTC",
        "2027/01/02 04:48:46 +0100",
        "2027/01/01 19:48:46 PST",
        "2027/01/02 12:48:46 JST",
        "2027/01/02 13:48:46 ChST",
        "2027/01/02 00:48:46 -03",
        "2027/01/02 09:33:46 +0545",
        "2027-01-02 04:48:46 +0100",
        "2027-01-02T04:48:46.000+0100",
        "2027-01-02T04:48:46.000000001+01:00",
        "Sat Jan 02 04:48:46 CET 2027",
        "Sat Jan  2 07:48:46 +04 2027",
        int(THEN),
        "2027-01-02T03:48:46Z",
        "Sat Jan 02 03:48:46 UTC 2027",
        "Fri Jan 01 2027 22:48:46 GMT-0500 (Eastern Standard Time)",
    ],
)
def test_the_dates_of_other_resques_are_read(admin, redis, written):
    fail(redis, record(failed_at=written))
    assert [failure.failed_at for failure in admin.failed.find()] == [THEN]


def test_odd_records_are_listed_and_removable_but_never_lost_to_a_retry(admin, redis):
    odd = [b"", b"\xff not JSON", b"[1]", b"{}", b"[" * 5000, record(payload=None), record(queue=None)]
    odd += [record(payload={"class": "X", "args": ["!"], "raw": "base64"}, queue="\ud800")]
    fail(redis, *odd, record("Note", 1, backtrace=None, failed_at=7, error={"a": 1}, worker=[]))
    assert len(list(admin.failed.find())) == sum(group.count for group in admin.failed.summary()) == 9
    assert admin.failed.retry(ALL) == Change(1, skipped=8)
    assert admin.failed.remove(Filter(job="")) == Change(6)
    assert admin.failed.count() == 2


def test_filters_combine_and_see_through_escapes_and_wrappers(admin, redis):
    wrapper = "ActiveJob::QueueAdapters::ResqueAdapter::JobWrapper"
    fail(
        redis,
        record("App\\Send", 0, "Zoë/x", failed_at="2020/01/01 00:00:00 UTC").replace("/x", "\\/x"),
        record("Mail{{priority}:3}", 1, queue="mail_prioritized", error="Disk FULL"),
        record(wrapper, {"job_class": "Mail", "job_id": "aj", "arguments": [2]}, exception="IOError"),
        record("Mailer", 3),
    )
    for conditions, expected in [
        ({"job": "Mail"}, [2, 1]),
        ({"job": "App\\Send"}, [0]),
        ({"queue": "mail"}, [1]),
        ({"error": "valueerror: disk full"}, [1]),
        ({"job": "Mail", "exception": "IOError"}, [2]),
        ({"since": THEN}, [3, 2, 1]),
        ({"search": "zoë/X"}, [0]),
        ({"id": "aj"}, [2]),
    ]:
        assert firsts(admin.failed.find(Filter(**conditions))) == expected, conditions


def test_a_summary_groups_by_job_and_exception(admin, redis):
    fail(redis, record("A", failed_at="2027/01/02 03:48:40 UTC"), record("B"), record("A", exception="E"))
    fail(redis, record("A{{priority}:1}", error="latest"))
    top, *others = admin.failed.summary()
    assert (top.job, top.count, top.first_at, top.latest.error) == ("A", 2, THEN - 6, "latest")
    assert len(others) == 2


def test_a_retry_keeps_order_bytes_and_priorities_and_starts_afresh(admin, redis):
    twin = record("Note{{priority}:5}", "twin")
    stamped = {"class": "Note", "args": [130775545883395173, []], "resqd": {"v": 1, "attempt": 4}}
    wrapped = failure_record(b"\xff raw", Job("", [], "default", "id"), ErrorReport("E", "", []), "w")
    fail(redis, record(payload=stamped), twin, twin, wrapped)
    fail(redis, record("Note{{priority}:-1}", "low", queue="default_prioritized"))
    assert admin.failed.retry(ALL, dry_run=True) == Change(5)
    assert admin.failed.retry(ALL) == Change(5)
    plain = redis.client.lrange("resque:queue:default", 0, -1)
    assert plain == [b'{"class":"Note","args":[130775545883395173,[]]}', b"\xff raw"]
    assert [job.priority for job in admin.queues.find("default")] == [5, 5, None, None, -1]


def test_what_resque_web_has_retried_is_retried_again_only_by_its_ref(admin, redis):
    fail(redis, record(retried_at="2027/01/02 04:00:00"))
    assert admin.failed.retry(ALL) == Change(0, skipped=1)
    assert admin.failed.retry(Filter(ref=next(admin.failed.find()).ref)) == Change(1)


def test_a_ref_names_one_record_even_after_the_list_has_shifted(admin, redis):
    fail(redis, *(record("Note", n) for n in [0, 1, 2, 2, 3]))
    ref = next(admin.failed.find(Filter(search="[2]"))).ref
    redis.client.lpop("resque:failed")
    assert admin.failed.remove(Filter(ref=ref)) == Change(1)
    assert firsts(admin.failed.find()) == [3, 2, 1]
    assert admin.failed.remove(Filter(ref="1-0000000000")) == Change(0)


@pytest.mark.parametrize("meddling", ["none", "append", "remove", "retry"])
def test_a_bulk_retry_loses_and_doubles_nothing_while_others_write(admin, redis, meddling):
    fail(redis, *(record("Keep" if n % 3 else "Go", n) for n in range(3000)))
    removed = []

    def meddle(_done, _total):
        if meddling == "append":
            fail(redis, record("New"))
        elif meddling == "remove":
            removed.extend(json.loads(one)["payload"] for one in redis.client.lpop("resque:failed", 7))
        elif meddling == "retry":
            admin.failed.retry(Filter(job="Go"))

    admin.failed.retry(Filter(job="Go"), progress=meddle)
    gone = {payload["args"][0] for payload in removed}
    retried = [job["args"][0] for job in redis.queued()]
    assert sorted(retried) == [n for n in range(0, 3000, 3) if n not in gone]
    assert meddling == "remove" or retried == sorted(retried)
    assert (
        firsts(admin.failed.find(Filter(job="Keep")))
        == [n for n in range(3000) if n % 3 and n not in gone][::-1]
    )


def test_an_interrupted_retry_leaves_each_job_in_one_place(admin, redis):
    fail(redis, *(record("Note", n) for n in range(2000)))

    def interrupt(done, _total):
        if done > 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        admin.failed.retry(ALL, progress=interrupt)
    queued, failed = redis.queued(), [failure["payload"] for failure in redis.failures()]
    assert queued
    assert failed
    assert [job["args"][0] for job in queued + failed] == list(range(2000))


def test_failures_can_be_removed_from_a_full_redis(admin, redis):
    fail(redis, record("A"), record("B"))
    redis.client.config_set("maxmemory", 1)
    assert admin.failed.remove(Filter(job="A")) == Change(1)


def test_removing_from_a_draining_queue_misses_nothing(admin, redis, client):
    client.enqueue_many("Note", (["go" if n % 2 else n] for n in range(6000)))
    admin.queues.remove(
        "default", Filter(search="go"), progress=lambda *_: redis.client.lpop("resque:queue:default", 51)
    )
    left = firsts(admin.queues.find("default"))
    assert left == list(range(left[0], 6000, 2))


def test_removing_jobs_releases_their_locks(admin, redis, client):
    def enqueue_all():
        kinds = {}, {"priority": 1}, {"delay": 600}
        return [client.enqueue("Note", n, unique=True, **options) for n, options in enumerate(kinds)]

    assert enqueue_all() + enqueue_all() == [True] * 3 + [False] * 3
    redis.push("Ruby", 1)
    solo = b"resque:" + lock_names(b'{"class":"Ruby","args":[1]}', "default")[0]
    redis.client.set(solo, 1)
    assert (admin.queues.remove("default", ALL), admin.delayed.remove(ALL)) == (Change(3), Change(1))
    assert enqueue_all() == [True] * 3
    assert not redis.client.exists(solo)


def test_delayed_jobs_of_both_kinds_are_listed_in_order_and_run(admin, redis, client):
    client.enqueue("Note", "third", delay=900, priority=4)
    client.enqueue("Note", "second", delay=600, unique=True, queue="other")
    client.enqueue_many("Note", [["first"], ["first"]], delay=300)
    assert firsts(admin.delayed.find()) == ["first", "first", "second", "third"]
    assert admin.delayed.run(Filter(ref=next(admin.delayed.find()).ref)) == Change(1)
    assert admin.delayed.count() == 3
    assert admin.delayed.run(ALL) == Change(3)
    assert firsts(admin.queues.find("default")) == ["third", "first", "first"]
    assert firsts(admin.queues.find("other")) == ["second"]
    assert redis.keys("resque:delayed*") + redis.keys("resque:timestamps*") == []


def test_cancel_takes_out_a_queued_or_delayed_job_and_records_it(admin, redis):
    redis.push("Note", "q-1", id="other")
    redis.push("Note", 1, id="q-1")
    redis.client.zadd("resque:delayed_queue_schedule", {"4000000000": 4e9})
    redis.client.rpush("resque:delayed:4000000000", '{"class":"Note","args":[2],"id":"d-1","queue":"mail"}')
    assert [admin.cancel(id).was for id in ("q-1", "d-1")] == ["queued", "delayed"]
    assert [(one["exception"], one["queue"]) for one in redis.failures()] == [
        ("resqd.Cancelled", "default"),
        ("resqd.Cancelled", "mail"),
    ]
    assert [job["id"] for job in redis.queued()] == ["other"]
    with pytest.raises(resqd.Error, match="has the id q-1"):
        admin.cancel("q-1")


def test_the_workers_of_other_resques_count_unless_they_are_silent(admin, redis):
    for queue in ("mail-eu", "old", "idle"):
        redis.push("Note", queue=queue)
    redis.client.sadd("resque:workers", "app1:1:mail-*", "app2:2:old", "app3:3:idle", "odd")
    redis.client.hset("resque:workers:heartbeat", "app2:2:old", "2020-01-01T00:00:00+00:00")
    running = {"queue": "mail-eu", "run_at": "2020-01-01T00:00:00Z", "payload": {"class": "Ruby", "id": "r1"}}
    redis.client.mset({"resque:worker:app1:1:mail-*": json.dumps(running), "resque:worker:odd": "?"})
    states = {queue.name: queue.state for queue in admin.queues.all()}
    assert states == {"mail-eu": "busy", "old": "unserved", "idle": "ready"}
    assert [(job.job, job.host) for job in admin.workers.running()] == [("Ruby", "app1"), ("", "odd")]
    with pytest.raises(resqd.Error, match="not a resqd worker"):
        admin.cancel("r1")


def test_another_resques_worker_serves_only_the_stored_queues_that_it_lists(admin, redis, client):
    redis.client.sadd("resque:workers", "app1:1:a,b,c_prioritized,d_prioritized,e*,f,g")
    for queue in "abce":
        client.enqueue("J", queue=queue, priority=1)
    for queue in "bdef":
        client.enqueue("J", queue=queue)
    assert {queue.name: queue.why for queue in admin.queues.all()} == {
        "a": "served by nobody",
        "b": "its jobs with a priority are served by nobody",
        "c": None,
        "d": "served by nobody",
        "e": None,
        "f": None,
    }
