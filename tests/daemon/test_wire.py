"""What real producers wrote runs, and what resqd writes is what they would have."""

import json
import re
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

import resqd
from resqd.wire import activejob
from resqd.wire.plugin_locks import lock_names
from tests.support import producers
from tests.support.payloads import decode

SAMPLES = json.loads((Path(__file__).parents[1] / "support/wire_samples.json").read_text())

ECHO = """
    import resqd
    from ledger import record
    def echo(*args, **kwargs):
        job = resqd.current()
        record("end", f"{job.name} {job.priority} {args} {kwargs}", id=job.id)
"""
NAMES = ["Reports::Monthly", "WelcomeJob", "add", "greet", "tasks.Spam", "App\\Jobs\\Send", "Uniq"]


@pytest.fixture
def echoing(daemon):
    jobs = {name: {"handler": "myjobs:echo"} for name in NAMES}
    return daemon.write_jobs(ECHO).configure(job=jobs, default={"queues": ["*"]})


def write_sample(redis, sample, due=True):
    text = json.dumps(sample["keys"])
    for key, content in json.loads(text.replace("2000000000", "1000000000") if due else text).items():
        value = content["value"]
        match content["type"]:
            case "list":
                redis.client.rpush(key, *value)
            case "set":
                redis.client.sadd(key, *value)
            case "zset":
                redis.client.zadd(key, dict(value))
            case "hash":
                redis.client.hset(key, mapping=value)
            case "string":
                redis.client.set(key, value)


RUNS = [
    ["Reports::Monthly None (42, 'Zoë', {'urgent': True}, 130775545883395173, []) {}"],
    [f"Reports::Monthly {rest} {{}}" for rest in ("10 (1,)", "10 (1,)", "None (3,)", "-1 (2,)")],
    ["Reports::Monthly 10 (43,) {}", "Reports::Monthly None (42,) {}"],
    [],
    ["WelcomeJob None (7, 'fast', datetime.date(2027, 1, 2), {'a': 1}) {'locale': 'de'}"],
    [],
    ["add None (1, 2) {}", "greet None ({'name': 'Zoë'},) {}", "add None (3, 4) {}"],
    ["tasks.Spam None (1, datetime.datetime(2027, 1, 2, 3, 4, 5)) {}"],
]


@pytest.mark.parametrize(
    ("sample", "runs"), list(zip(SAMPLES, RUNS, strict=True)), ids=[sample["producer"] for sample in SAMPLES]
)
def test_each_sample(echoing, redis, ledger, sample, runs):
    write_sample(redis, sample)
    theirs = {key: redis.client.dump(key) for key in redis.keys("*") if "app1" in key or "lock" in key}
    workers, failures = redis.workers(), redis.failures()
    echoing.start().until(lambda: len(ledger.values()) == len(runs))
    echoing.stop()
    assert ledger.values() == runs
    assert {key: redis.client.dump(key) for key in theirs} == theirs
    assert (redis.workers(), redis.failures()) == (workers, failures)
    assert redis.keys("resque:delayed*") == redis.keys("resque:timestamps*") == []


def test_other_shapes_of_arguments(echoing, redis, ledger):
    redis.push_raw(
        '{"class":"add"}',
        '{"class":"add","args":null}',
        ' {"class":"add","args":"one"}\n',
        '{"class":"add","args":["{{priority}:1}","x}{{uuid}:y}"]}',
        r'{"class":"App\\Jobs\\Send","args":[{"to":1}],"id":"abc"}',
    )
    echoing.start().until(lambda: redis.stat("processed") == 5)
    assert ledger.values() == [
        "add None () {}",
        "add None () {}",
        "add None ('one',) {}",
        "add None ('{{priority}:1}', 'x}{{uuid}:y}') {}",
        "App\\Jobs\\Send None ({'to': 1},) {}",
    ]
    assert ledger.entries()[-1]["id"] == "abc"


def test_a_failed_active_job_is_logged_by_its_real_name_and_stored_in_its_wrapper(daemon, redis):
    write_sample(redis, SAMPLES[4])
    [wrapper] = redis.queued("mail")
    [event] = daemon.configure(default={"queues": ["mail"]}).start().await_event("job.failed")
    assert (event["job"], event["id"]) == ("WelcomeJob", wrapper["args"][0]["job_id"])
    assert daemon.until(redis.failures)[0]["payload"] == wrapper


def test_resqd_writes_rubys_bytes(redis, client):
    client.enqueue("Reports::Monthly", 42, "Zoë", {"urgent": True}, 130775545883395173, [], queue="reports")
    client.enqueue("Reports::Monthly", 42, queue="reports", at=2_000_000_000)
    client.enqueue("Reports::Monthly", 43, queue="reports", at=2_000_000_000, priority=10)
    written = {key: redis.client.dump(key) for key in redis.keys("*")}
    redis.client.flushall()
    for sample in SAMPLES[0], SAMPLES[2]:
        write_sample(redis, sample, due=False)
    assert written == {key: redis.client.dump(key) for key in redis.keys("*")}


def test_resqd_writes_resque_prioritizes_members(redis, client):
    client.enqueue("Reports::Monthly", 1, queue="reports", priority=10)
    [(member, score)] = redis.client.zrange("resque:queue:reports_prioritized", 0, -1, withscores=True)
    pattern = r'\{"order":"\w+","class":"Reports::Monthly\{\{priority\}:10\}","args":\[1\]\}\{\{uuid\}:(.+)\}'
    assert uuid.UUID(re.fullmatch(pattern, member.decode())[1]).version == 4
    assert (score, redis.client.smembers("resque:queues")) == (10, {b"reports_prioritized"})


def test_active_job_values_survive_the_round_trip(redis, client):
    values = [
        date(2027, 1, 2),
        datetime(2027, 1, 2, 3, tzinfo=UTC),
        timedelta(hours=1),
        Decimal("1.10"),
        {"a": [1]},
        range(1, 4),
    ]
    user = resqd.GlobalID("gid://app/User/1")
    client.enqueue_active_job("WelcomeJob", *values, user, keywords={"locale": "de"}, queue="mail")
    [payload] = redis.client.lrange("resque:queue:mail", 0, -1)
    job = decode(payload, "mail", "")
    assert (job.name, job.args, job.kwargs) == ("WelcomeJob", [*values, user], {"locale": "de"})
    assert json.loads(payload)["class"] == activejob.WRAPPER
    [from_rails] = SAMPLES[4]["keys"]["resque:queue:mail"]["value"]
    assert json.loads(payload)["args"][0].keys() == json.loads(from_rails)["args"][0].keys()


# Written by resque_solo 0.5.0 and resque-loner 1.3.0.
RUBY_LOCKS = {
    '[{"z":1,"a":2,"B":3,"é":4}]': "5d0d024bd445f807274032d11e853673",
    '[7,{"z":{"y":1,"b":2},"a":[{"d":1,"c":2}]}]': "d36926a84f3c1505063cae37b3546412",
    '[1.5,2.0,1.0e+20,1.0e-05,"Zoë 日本 <&>",{}]': "5b5b2a7408811e0331143a45face1d0b",
}


@pytest.mark.parametrize("plugin", ["solo", "loners"])
def test_rubys_uniqueness_locks_are_released_and_strays_reported(echoing, redis, ledger, plugin):
    for args, digest in RUBY_LOCKS.items():
        redis.push_raw(f'{{"class":"Uniq","args":{args}}}', queue="q")
        redis.client.set(f"resque:{plugin}:queue:q:job:{digest}", 1)
    redis.client.set(stray := f"resque:{plugin}:queue:q:job:stray", 1)
    assert "1 uniqueness locks" in (report := echoing.command("check").stdout)
    assert stray in report
    echoing.start().until(lambda: len(ledger.values()) == 3)
    assert redis.keys(f"resque:{plugin}:*") == [stray]


def test_locks_are_released_when_a_job_starts_using_them(echoing, redis):
    redis.push_raw(*['{"class":"Uniq","args":[]}'] * 300, queue="q")
    echoing.start().until(lambda: redis.stat("processed") == 300)
    payloads = [b'{"class":"Uniq","args":[%d]}' % n for n in range(300)]
    redis.client.mset({b"resque:" + lock_names(payload, "q")[0]: 1 for payload in payloads})
    redis.push_raw(*payloads, queue="q")
    echoing.until(lambda: not redis.keys("resque:solo:*"))


def test_rare_locks_among_many_jobs_of_their_kind_are_released(echoing, redis):
    payloads = [b'{"class":"Uniq","args":[%d,"%s"]}' % (n, b"x" * (n == 7) * 2**18) for n in range(300)]
    redis.client.mset({b"resque:" + lock_names(payloads[n], "q")[1]: 1 for n in (7, 150)})
    redis.push_raw(*payloads, queue="q")
    echoing.start().until(lambda: redis.stat("processed") == 300)
    assert redis.keys("resque:loners:*") == []


def test_real_node_resque(echoing, redis, ledger):
    script = """
        await queue.enqueue("math", "add", [1, 2]);
        await queue.enqueue("math", "greet", {name: "Zoë"});
        const once = () => queue.enqueue("math", "Uniq", [{z: 1, a: 1e21}]);
        console.log(await once(), await once());
    """
    for rounds in (1, 2):  # The second shows that QueueLock's lock was released.
        assert producers.node(redis, script) == "true false\n"
        echoing.start().until(lambda rounds=rounds: len(ledger.values()) == 3 * rounds)
        echoing.stop()
    assert ledger.values()[:2] == ["add None (1, 2) {}", "greet None ({'name': 'Zoë'},) {}"]


def test_real_pyres(daemon, redis, ledger):
    daemon.write_jobs(
        """
        class Spam:
            queue = "default"
            @staticmethod
            def perform(*args):
                __import__("ledger").record("end", args)
        """,
        name="tasks",
    )
    producers.pyres(redis, daemon.folder / "code", "import tasks; resq.enqueue(tasks.Spam, 1, {'é': None})")
    assert daemon.start().until(ledger.values) == [[1, {"é": None}]]
