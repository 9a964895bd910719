"""The config, compared with the job code."""

import json
from pathlib import Path

import pytest

from resqd import config
from resqd.api.arguments import CallShape
from resqd.model.description import JobDescription, LoadedCode
from resqd.supervisor.review import Review


def code(function=lambda account, month="last", *, pdf=False: None, retry_on=None, unknown=()):
    shape = json.loads(json.dumps(CallShape.of(function).describe()))
    job = JobDescription("reports:monthly", shape=shape, retry_on=retry_on)
    return LoadedCode({"reports.monthly": job}, ["reports"], list(unknown))


def review(table, **pools):
    return Review(config.parse(table, Path("/resqd.toml")), pools or {"default": code()})


def schedule(*args, **more):
    return {"schedule": {"nightly": {"job": "reports.monthly", "every": "1d", "args": list(args), **more}}}


@pytest.mark.parametrize(
    ("args", "fits"),
    [([], False), ([1], True), ([1, 2, {"pdf": True}], True), ([1, 2, 3], False), ([1, 2, {"x": 1}], False)],
)
def test_a_schedules_arguments_must_fit_its_job(args, fits):
    assert (review(schedule(*args)).error() is None) == fits


def test_pools_may_have_different_code():
    pools = {"pool": {"old": {"queues": ["old"]}, "new": {"queues": ["new"]}}}
    loaded = {"old": code(lambda: None, unknown=["A", "B"]), "new": code(unknown=["B"])}
    assert not review(pools | schedule(1, queue="new") | {"jobs": {"retry_on": ["A"]}}, **loaded).error()
    assert "too many" in str(review(pools | schedule(1, queue="old"), **loaded).error())
    for table in ({"jobs": {"retry_on": ["B"]}}, {"queue": {"ne*": {"retry_on": ["B"]}}}):
        assert "retry_on names B" in str(review(pools | table, **loaded).error())
    elsewhere = {"queue": {"other": {"retry_on": ["B"]}}, "job": {"Other": {"retry_on": ["B"]}}}
    assert not review(pools | elsewhere, **loaded).error()


@pytest.mark.parametrize(
    ("section", "queues", "is_used"),
    [
        ("hooks-*", ["hooks-eu"], True),
        ("hooks-*", ["*"], True),
        ("hooks-*", ["*-eu"], True),
        ("hooks-[ab]?", ["hooks-*"], True),
        ("*", ["mail"], True),
        ("mail", ["mail_prioritized"], True),
        ("hooks-*", ["mail-*"], False),
        ("hooks-*", ["*", "!hooks-*"], False),
        ("mail", ["default"], False),
    ],
)
def test_a_queue_section_that_no_pool_can_use_is_a_warning(section, queues, is_used):
    table = {"queue": {section: {"retries": 1}}, "pool": {"default": {"queues": queues}}}
    assert (review(table).warnings() == []) == is_used


def test_check_run_and_reload_refuse_alike(daemon):
    daemon.write_jobs("import resqd\n@resqd.job(retry_on=['ConectionError'])\ndef f(a): pass")
    daemon.configure(schedule={"nightly": {"job": "myjobs.f", "every": "1d"}})
    for command in ("check", "run"):
        done = daemon.command(command, check=False)
        assert done.returncode == 78
        assert "nightly.args do not fit myjobs:f: missing a required argument: 'a'" in done.stderr
        assert "myjobs:f: retry_on names ConectionError" in done.stderr
    daemon.write_jobs("import resqd\n@resqd.job\ndef f(): pass").start()
    refused = daemon.configure(schedule={"nightly": {"args": [1]}}).command("reload", check=False)
    assert "do not fit" in refused.stderr


def test_a_section_holds_for_both_names_of_a_class_and_an_unused_one_is_reported(daemon, redis):
    daemon.write_jobs("class Spam:\n def perform(self): 1 / 0")
    sections = {"Spam": {"retries": 1}, "myjobs.Spam": {"backoff": 0}, "Spamm": {"retries": 1}}
    daemon.configure(job=sections).start()
    redis.push("Spam")
    redis.push("myjobs.Spam")
    assert [event["attempt"] for event in daemon.await_event("job.failed", 2)] == [2, 2]
    assert [event["retry_in"] for event in daemon.events("job.retrying")] == [0, 0]
    [event] = daemon.events("config.unused")
    assert event["warning"] == "the config names the job Spamm, which is not loaded here; did you mean Spam?"
    assert event["warning"] in daemon.command("check").stdout
