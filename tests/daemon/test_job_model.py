"""A job keeps its keywords, its own options and its id, whichever way it travels."""

import json
import random
import shutil

import pytest

import resqd
from resqd.admin import Filter
from resqd.api import client as client_module
from resqd.system import PACKAGE
from resqd.testing import capture
from resqd.wire.payload import LARGE


@pytest.fixture(autouse=True)
def _default_client(monkeypatch, client):
    monkeypatch.setattr(client_module._Default, "client", client)


@resqd.job("Model::Refund")
def refund(order, notify=False, *, trouble=None):
    """As it was before the deploy."""


@pytest.mark.parametrize("threads", [1, 4])
def test_keywords_are_bound_by_name_after_a_deploy_on_every_route(daemon, admin, ledger, threads):
    daemon.write_jobs("""
        import ctypes, resqd, ledger
        @resqd.job("Model::Refund", retries=1, backoff=0)
        def refund(full=False, trouble=None, order=None, notify=False):
            is_first = resqd.current().attempt == 1
            if trouble == "crash" and is_first: ctypes.string_at(0)
            if (trouble == "raise" and is_first) or (trouble == "fail" and not ledger.is_open("fixed")): 1 / 0
            ledger.record("end", [order, full, notify])
    """).configure(default={"threads": threads})
    options = [{}, {"priority": 3}, {"at": 1}, {"delay": 0.1, "priority": -1}, {"unique": True}]
    cases = [(one, trouble) for one in options for trouble in (None, "raise", "fail")] + [({}, "crash")]
    for order, (one, trouble) in enumerate(cases):
        refund.using(**one).enqueue(order=order, notify=True, trouble=trouble)
    daemon.start().until(lambda: admin.failed.count() == len(options))
    ledger.open_gate("fixed")
    admin.failed.retry(Filter())
    expected = {(order, False, True) for order in range(len(cases))}
    daemon.until(lambda: len(set(map(tuple, ledger.values()))) >= len(cases))
    assert set(map(tuple, ledger.values())) == expected


OWN_OPTIONS = """
    import resqd
    @resqd.job("Model::Sync", unique=True, priority=5, queue="idle")
    def sync(account, full=False, *, by=None): ...
"""


def test_a_jobs_own_options_hold_for_schedules_and_the_command(daemon, admin):
    def queued():
        return sorted((job.args[0], job.priority) for job in admin.queues.find("idle"))

    def enqueue(*args, **more):
        return daemon.command("enqueue", "Model::Sync", *args, **more).stdout

    def from_python(account, full=False, *, by=None): ...

    sync = resqd.JobDefinition(from_python, "Model::Sync", {"unique": True, "queue": "idle"})
    daemon.write_jobs(OWN_OPTIONS)
    assert enqueue(1) == "Enqueued Model::Sync on idle.\n"
    lines = (
        '[1, false]\n[2]\n[2.0, {"by": null}]\n{"args": [3], "priority": 9}\n{"args": [1], "unique": false}'
    )
    assert (
        enqueue("--file", "-", input=lines) == "Enqueued 3 jobs; 2 of the unique ones were already there.\n"
    )

    every = {"job": "Model::Sync", "every": "100ms"}
    schedules = {
        "same": every | {"args": [1, False]},
        "own": every | {"args": [4]},
        "changed": every | {"args": [5], "priority": 0, "overlap": False},
    }
    daemon.configure(schedule=schedules).start()
    daemon.until(lambda: {one["schedule"] for one in daemon.events("schedule.skipped")} == schedules.keys())
    daemon.write_jobs("broken code(")  # So that only the daemon can know the options.
    assert enqueue(4, "false") == "Model::Sync is already there.\n"
    enqueue(4, "--no-unique", "--priority", "7")
    enqueue("--file", "-", input="[5]\n[6]")
    assert not any(sync.enqueue(by=None, account=account) for account in range(1, 7))
    assert queued() == [(1, 5), (1, 5), (2, 5), (3, 9), (4, 5), (4, 7), (5, 0), (6, 5)]


def test_a_lines_own_time_replaces_the_commands(daemon, admin):
    daemon.command("enqueue", "Note", "--in", "1h", "--file", "-", input='{"at": 5}\n{"at": null}')
    assert [job.due == 5 for job in admin.delayed.find()] == [True, False]


def test_one_id_in_the_log_the_listings_and_the_failed_list(daemon, redis, client, admin):
    large, deep = "x" * 4 * LARGE, json.loads("[" * 95 + "]" * 95)
    daemon.configure(jobs={"retries": 1, "backoff": ["1h"]})
    client.enqueue("Fail", "plain")
    client.enqueue("Fail", "unique", unique=True, priority=2)
    client.enqueue("Fail", large, priority=-2)
    client.enqueue("Fail", deep)  # Too deep for Ruby, so its record holds it as text.
    client.enqueue("Die", "kill")
    client.enqueue_active_job("Fail", "from Rails")
    redis.push("Fail", large, id="the producer's")
    redis.push("Unknown", id=7)
    daemon.start()

    ids = None
    for round_ in (1, 2):
        logged = daemon.await_event("job.retrying", 8 * round_)[-8:]
        ids = ids or {event["id"] for event in logged}
        assert {(event["id"], event["attempt"]) for event in logged} == {(id_, 1) for id_ in ids}
        daemon.until(lambda: admin.delayed.count() == 8)
        waiting = {(job.id, job.attempt, job.error.partition(": ")[0]) for job in admin.delayed.find()}
        assert waiting == {(event["id"], 2, event["exception"]) for event in logged}
        if round_ == 1:
            assert "ValueError: bad plain" in daemon.command("delayed").stdout
        admin.delayed.run(Filter())
        daemon.until(lambda: admin.failed.count() == 8)
        assert {event["id"] for event in daemon.await_event("job.failed", 8 * round_)} == ids
        assert [[one.attempt for one in admin.failed.find(Filter(id=id_))] for id_ in ids] == [[2]] * 8
        if round_ == 1:
            admin.failed.retry(Filter())
    assert {"the producer's", "7"} < ids
    assert "\nAttempt    2\n" in daemon.command("failed show", "--id", "7").stdout
    listing = daemon.command("failed").stdout
    assert all(f" {id_} " in listing for id_ in ids)


def test_what_cannot_be_read_is_found_by_the_id_in_its_log_line(daemon, redis, admin):
    redis.push_raw(b"", b"\xff", b'{"args":[]}', b"x" * LARGE)
    redis.client.rpush("resque:delayed:1", b"\xff", b"x" * LARGE)
    redis.client.zadd("resque:delayed_queue_schedule", {1: 1})
    daemon.start().until(lambda: admin.failed.count() == 6)
    logged = [*daemon.await_event("job.failed", 4), *daemon.await_event("delayed.invalid", 2)]
    assert [len(list(admin.failed.find(Filter(id=event["id"])))) for event in logged] == [1] * 6


def test_a_large_job_is_cancelled_by_its_producers_id_wherever_it_is(daemon, redis, admin):
    def payload(id_, order, **more):
        keys = {"class": "Note", "args": ["x" * 4 * LARGE, 600], "id": id_, "trace": "t" * 9000}
        return json.dumps({key: keys[key] for key in order.split()} | more)

    orders = ["id class args", "class args id", "args class id trace"]
    redis.push_raw(*(payload(f"running {n}", order) for n, order in enumerate(orders)))
    redis.push_raw(payload("queued", orders[1]), queue="idle")
    redis.client.rpush("resque:delayed:9999999999", payload("delayed", orders[1], queue="idle"))
    redis.client.zadd("resque:delayed_queue_schedule", {9999999999: 9999999999})
    daemon.configure(default={"concurrency": 3}).start().until(lambda: len(admin.workers.running()) == 3)
    ids = ["running 0", "running 1", "running 2", "queued", "delayed"]
    assert [admin.cancel(id_).was for id_ in ids] == [id_.split()[0] for id_ in ids]
    daemon.until(lambda: admin.failed.count() == 5)
    assert {(one.id, one.exception) for one in admin.failed.find()} == {
        (id_, "resqd.Cancelled") for id_ in ids
    }


def test_a_later_releases_fields_last_through_a_crash_and_a_retry(daemon, redis):
    redis.push("Die", "kill", resqd_extra={"v": 1, "meta": {"tenant": 7}}, resqd={"v": 1, "new": True})
    [record] = daemon.configure(jobs={"retries": 1, "backoff": 0}).start().until(redis.failures)
    assert record["payload"]["resqd_extra"] == {"v": 1, "meta": {"tenant": 7}, "failed_attempt": 2}
    assert record["payload"]["resqd"]["new"] is True


def test_drain_runs_jobs_in_the_order_that_a_worker_does(daemon, client, ledger):
    priorities = random.Random(1).choices([None, None, 0, -1, 1, 2**53, -(2**53)], k=200)

    def enqueue_all():
        for number, priority in enumerate(priorities):
            client.enqueue("Note", number, priority=priority, unique=number % 3 == 0)

    drained = []
    with capture() as queues:
        enqueue_all()
        queues.drain({"Note": lambda number: drained.append(number)})
    enqueue_all()
    daemon.start().until(lambda: len(ledger.values()) == 200)
    assert ledger.values() == drained


def test_a_folder_named_like_resqds_own_keeps_its_frames(daemon, redis, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "site/resqd")
    (folder := tmp_path / "site/resqd_jobs").mkdir()
    (folder / "mine.py").write_text("import resqd\n@resqd.job('Eval')\ndef evaluate(source): eval(source)")
    redis.push("Eval", "1 / 0")
    redis.push("Eval", "__import__('ctypes').string_at(0)")
    daemon.configure(jobs={"path": [str(folder)]}).start(prefix=["env", "-C", folder.parent])
    daemon.until(lambda: len(redis.failures()) == 2)
    assert [one["backtrace"][-1] for one in redis.failures()] == [f"{folder}/mine.py:3:in `evaluate'"] * 2
