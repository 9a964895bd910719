"""Bad input and bad jobs each cost one valid failure record, and the next job runs."""

import base64
import json
import re

import pytest

from tests.support.processes import is_alive

BAD_PAYLOADS = {
    b"": "empty",
    b'{"class":"Note","args":["\xff"]}': "not UTF-8",
    b"[1, 2]": "not a JSON object",
    b'{"args":[]}': '"class"',
    b'{"class":7}': '"class"',
    b'{"class":"Note","args":[NaN]}': "NaN",
    b'{"class":"Note","args":[%s]}' % (b"9" * 5000): "digits",
    b'{"class":"Note","args":%s}' % (b"[" * 100_000 + b"]" * 100_000): "nested too deeply",
    b'{"class":"Note","args":[]} and more': "more after",
    b'{"class":"ActiveJob::QueueAdapters::ResqueAdapter::JobWrapper","args":[1]}': "Active Job",
    b'{"class":"Note","args":[],"resqd":{"v":99}}': "format",
    b'{"class":"Note","args":[],"resqd":{"v":1,"attempt":"x"}}': "format",
}


@pytest.fixture(params=[None, 1], ids=["long-lived", "fork-per-job"])
def either_model(daemon, request):
    daemon.configure(default={"max_jobs": request.param})


def original(record):
    [text] = record["payload"]["args"]
    return base64.b64decode(text) if record["payload"]["raw"] == "base64" else text.encode()


def test_each_bad_payload_is_recorded_with_its_bytes(daemon, redis, ledger):
    redis.push_raw(*BAD_PAYLOADS)
    redis.push("Note", "next")
    daemon.configure(jobs={"retries": 3}).start().until(ledger.values)
    records = redis.failures()
    assert [original(record) for record in records] == list(BAD_PAYLOADS)
    for record, cause in zip(records, BAD_PAYLOADS.values(), strict=True):
        assert record["exception"] == "resqd.InvalidPayload"
        assert cause in record["error"]


def test_an_oversized_payload_is_refused_and_kept(daemon, redis, ledger):
    payload = b'{"class":"Note","args":["%s"]}' % (b"x" * 2**26)
    redis.push_raw(payload)
    redis.push("Note", "next")
    daemon.start().until(ledger.values)
    [record] = redis.failures()
    assert "64 MB" in record["error"]
    assert original(record) == payload
    assert ledger.values() == ["next"]


@pytest.mark.parametrize(
    "args", ["[" * 200 + "]" * 200, '["\\ud800"]', "[1e999]"], ids=["deep", "surrogate", "inf"]
)
def test_a_record_holds_nothing_that_ruby_cannot_read(daemon, redis, args):
    payload = f'{{"class":"Fail","args":{args}}}'.encode()
    redis.push_raw(payload)
    [record] = daemon.start().until(redis.failures)
    assert record["exception"] == "ValueError"
    assert original(record) == payload


def test_a_raising_job_gets_resques_record(daemon, redis, ledger):
    redis.push("Fail", 130775545883395173)
    [record] = daemon.start().until(redis.failures)
    assert list(record) == ["failed_at", "payload", "exception", "error", "backtrace", "worker", "queue"]
    assert re.fullmatch(r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d UTC", record["failed_at"])
    added = {"resqd": {"v": 1, "id": ledger.entries("start")[0]["id"]}}
    assert record["payload"] == {"class": "Fail", "args": [130775545883395173]} | added
    assert (record["exception"], record["error"]) == ("ValueError", "bad 130775545883395173")
    assert re.fullmatch(r".*samples.py:\d+:in `fail'", *record["backtrace"])
    assert (record["worker"], record["queue"]) == (*redis.workers(), "default")
    assert (redis.stat("processed"), redis.stat("failed")) == (1, 1)
    assert [entry["error"] for entry in ledger.entries("on_failure")] == ["ValueError"]


def test_a_failed_job_keeps_its_priority(daemon, redis, client):
    client.enqueue("Fail", 1, priority=10)
    [record] = daemon.start().until(redis.failures)
    assert (*redis.failed_payloads(), record["queue"]) == (
        {"class": "Fail{{priority}:10}", "args": [1]},
        "default",
    )


def test_names_are_looked_up_and_never_imported(daemon, redis):
    redis.push("os.system", "true")
    redis.push("Note", 1, 2, 3)
    daemon.start().until(lambda: len(redis.failures()) == 2)
    assert [record["exception"] for record in redis.failures()] == ["resqd.UnknownJob", "TypeError"]
    assert redis.failed_payloads()[0] == {"class": "os.system", "args": ["true"]}


def test_messages_and_backtraces_are_bounded(daemon, redis):
    redis.push("Run", "raise ValueError('x' * 10**7)")
    redis.push("Run", "def f(): f()\nf()")
    redis.push("Run", "class Odd(Exception):\n def __str__(self): 1/0\nraise Odd")
    daemon.start().await_event("job.failed", 3)
    daemon.until(lambda: len(redis.failures()) == 3)
    assert max(map(len, redis.client.lrange("resque:failed", 0, -1))) < 10_000


@pytest.mark.parametrize(
    ("how", "exception", "error"),
    [
        ("sys.exit", "SystemExit", "sys.exit(0)"),
        ("os._exit", "Resque::DirtyExit", "exited with status 0"),
        ("segfault", "Resque::DirtyExit", "SIGSEGV"),
        ("kill", "Resque::DirtyExit", "SIGKILL"),
    ],
)
@pytest.mark.usefixtures("either_model")
def test_a_job_that_ends_its_process_fails_alone(daemon, redis, ledger, how, exception, error):
    calls = [{"class": "Note", "args": [n]} for n in range(200)]
    calls.insert(100, {"class": "Die", "args": [how]})
    redis.push_raw(*map(json.dumps, calls))
    daemon.start().until(lambda: redis.stat("processed") == 201)
    [record] = redis.failures()
    assert (record["exception"], *redis.failed_payloads()) == (exception, calls[100])
    assert error in record["error"]
    assert how != "segfault" or "in `die'" in record["backtrace"][1]
    assert ledger.values() == list(range(200))
    assert ledger.values("start").count(how) == 1
    assert ledger.values("on_failure") == ["Die"]
    daemon.stop()
    assert (len(daemon.events("job.failed")), len(daemon.events("job.done"))) == (1, 200)


@pytest.mark.usefixtures("either_model")
def test_timeouts_hold_and_take_subprocesses_along(daemon, redis, ledger):
    ways = ["sleep", "spin", "stubborn", "native"]
    for how in ways:
        redis.push("Stuck", how)
    daemon.configure(default={"concurrency": 4}).start().until(lambda: len(redis.failures()) == 4)
    records = {record["payload"]["args"][0]: record for record in redis.failures()}
    for how in ways:
        assert records[how]["exception"] == "resqd.Timeout"
        assert "timed out after 1.5s" in records[how]["error"]
        assert ("killed" in records[how]["error"]) == (how in ("stubborn", "native"))
        assert "in `stuck'" in records[how]["backtrace"][0]
    daemon.until(lambda: not any(is_alive(entry["child"]) for entry in ledger.entries("start")))
    assert [entry["error"] for entry in ledger.entries("on_failure")] == ["Timeout"] * 4
    redis.push("Note", "next")
    daemon.until(ledger.values)


def test_policy_comes_from_the_most_specific_place(daemon, redis):
    daemon.configure(
        jobs={"timeout": "110ms"},
        queue={"own": {"timeout": "120ms"}},
        job={"Gate": {"timeout": "140ms"}},
        default={"queues": ["default", "own"]},
    )
    redis.push("Note", 1, 600)
    redis.push("Note", 1, 600, queue="own")
    redis.push("Stuck", "sleep", queue="own")
    redis.push("Gate", "shut", queue="own")
    daemon.start().until(lambda: len(redis.failures()) == 4)
    assert [record["error"].split()[-1] for record in redis.failures()] == ["110ms", "120ms", "1.5s", "140ms"]


@pytest.mark.parametrize("hook", ["1 / 0", "os._exit(3)", "time.sleep(600)"])
@pytest.mark.usefixtures("either_model")
def test_a_bad_failure_hook_changes_nothing(daemon, redis, hook):
    daemon.write_jobs(f"""
        import os, time, resqd
        @resqd.job("Boom", timeout=0.5)
        def boom(): raise KeyError("real")
        @resqd.on_failure
        def hook(job, error, will_retry): {hook}
    """)
    redis.push("Boom")
    daemon.start().until(redis.failures)
    daemon.stop()
    assert [record["exception"] for record in redis.failures()] == ["KeyError"]


def test_a_read_only_file_system_under_systemd_is_explained(daemon, redis):
    daemon.environment["INVOCATION_ID"] = "1"
    redis.push("Raise", "OSError", 30, "Read-only file system")
    assert "ReadWritePaths" in daemon.start().until(redis.failures)[0]["error"]


@pytest.mark.parametrize("death", ["raise MemoryError", "os.kill(os.getpid(), 9)"])
def test_a_payload_that_is_fatal_to_read_does_not_block_its_queue(daemon, redis, ledger, death):
    daemon.write_jobs(f"""
        import os, ledger, resqd
        from resqd.wire import payload
        resqd.job("Note")(lambda value: ledger.record("end", value))
        def decode(text, real=payload._decode):
            if len(text) > 10**6: {death}
            return real(text)
        payload._decode = decode
    """)
    redis.push("Note", "x" * 10**6)
    [queued] = redis.client.lrange("resque:queue:default", 0, -1)
    redis.push("Note", "next")
    assert daemon.start().until(ledger.values) == ["next"]
    [record] = redis.failures()
    assert (record["exception"], original(record)) == ("Resque::DirtyExit", queued)


def test_a_large_job_is_shown_recovered_and_retried_whole(daemon, redis, client, ledger):
    source = f"record('start', resqd.current().id); pass_gate('g'); 1 / 0  # {'x' * 10**6}"
    client.enqueue("Run", source, priority=4)
    daemon.configure(jobs={"retries": 1, "backoff": 0}).start()
    [key] = daemon.until(lambda: ledger.entries("start") and redis.keys("resque:worker:*default"))
    assert json.loads(redis.client.get(key))["payload"]["class"] == "Run (too large to show)"
    daemon.kill()
    ledger.open_gate("g")
    daemon.start().until(redis.failures)
    assert redis.failed_payloads() == [{"class": "Run{{priority}:4}", "args": [source]}]
    assert ledger.values("start") == [daemon.events("job.interrupted")[0]["id"]] * 3
