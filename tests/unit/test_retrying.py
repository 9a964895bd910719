"""The retry policy: what becomes of a run that failed, or was cut short."""

import json

import pytest

import resqd
from resqd.config import read_section
from resqd.config.settings import Policy
from resqd.model.metadata import CANCELLED, CRASHED, INTERRUPTED, SUSPECT, TIMED_OUT, Interruption, Metadata
from resqd.wire import metadata
from resqd.wire.records import payload_to_retry
from resqd.worker.retrying import FailedRun, backoff, decide, judge, must_run_alone
from tests.support.payloads import decode

PLAIN = b'{"class":"Job","args":[1.10,12345678901234567890]}'


def outcome_of(error, payload=PLAIN, **policy):
    run = FailedRun.raised(error, "worker", 0)
    return decide(decode(payload), payload, read_section(Policy, policy), run)


def job_with(**fields):
    return decode(metadata.append(PLAIN, Metadata(**fields)))


def test_a_job_is_retried_as_often_as_its_policy_says_under_one_id():
    payload, seen = PLAIN, []
    while (outcome := outcome_of(KeyError("k"), payload, retries=3, backoff=[1, 5])).kind == "retry":
        payload, job = outcome.data, decode(outcome.data, fallback_id="another")
        seen.append((job.id, job.attempt, outcome.delay, job.metadata.error))
        assert metadata.split(payload)[0] == PLAIN
    assert seen == [("id", attempt, delay, "KeyError: 'k'") for attempt, delay in [(2, 1), (3, 5), (4, 5)]]
    recorded = decode(json.dumps(json.loads(outcome.data)["payload"]).encode(), fallback_id="another")
    assert (outcome.kind, recorded.id, recorded.attempt, recorded.metadata.failed_attempt) == (
        "fail",
        "id",
        1,
        4,
    )


@pytest.mark.parametrize("error", [resqd.Abort(), resqd.Cancelled(), resqd.InvalidPayload()])
def test_some_errors_are_never_retried(error):
    assert outcome_of(error, retries=9).kind == "fail"


def test_a_snooze_keeps_the_attempt_and_forgets_an_interruption():
    payload = metadata.append(PLAIN, Metadata("mine", 3, interruption=Interruption(INTERRUPTED, "a stop")))
    outcome = outcome_of(resqd.Snooze(7), payload)
    assert (outcome.kind, outcome.delay, decode(outcome.data).metadata) == ("snooze", 7, Metadata("mine", 3))


def test_a_later_releases_fields_last_through_a_retry_and_the_failed_list():
    payload = PLAIN[:-1] + b',"resqd_extra":{"v":1,"meta":{"a":[1]}},"resqd":{"v":1,"new":2,"unique":"a.b"}}'
    retry = outcome_of(KeyError(), payload, retries=1).data
    assert retry.endswith(b'"unique":"a.b"}}')  # Where the scripts look for it.
    again, _ = payload_to_retry(json.loads(outcome_of(KeyError(), retry, retries=1).data)["payload"])
    for stored in map(json.loads, (retry, again)):
        assert (stored["resqd_extra"]["meta"], stored["resqd"]["new"]) == ({"a": [1]}, 2)
    assert json.loads(again)["resqd"] == {"v": 1, "new": 2, "id": "id"}


@pytest.mark.parametrize(
    ("kind", "deaths", "on_interrupt", "expected"),
    [
        (CRASHED, 0, "requeue", ("Resque::DirtyExit", "retry")),
        (CRASHED, 0, "fail", ("Resque::DirtyExit", "retry")),
        (TIMED_OUT, 0, "requeue", ("resqd.Timeout", "retry")),
        (CANCELLED, 0, "requeue", ("resqd.Cancelled", "fail")),
        (INTERRUPTED, 2, "requeue", None),
        (INTERRUPTED, 3, "requeue", ("Resque::DirtyExit", "fail")),
        (INTERRUPTED, 0, "fail", ("Resque::DirtyExit", "fail")),
        (SUSPECT, 0, "requeue", None),
        (SUSPECT, 0, "fail", ("Resque::DirtyExit", "fail")),
    ],
)
def test_what_an_interruption_means(kind, deaths, on_interrupt, expected):
    job, policy = job_with(deaths=deaths), read_section(Policy, {"retries": 1, "on_interrupt": on_interrupt})
    run = judge(job, Interruption(kind, "why", ["frame"], "the dead worker", 1.5), policy)
    assert (run and (run.report.exception, decide(job, PLAIN, policy, run).kind)) == expected
    assert not run or (run.report.backtrace, run.worker, run.duration) == (["frame"], "the dead worker", 1.5)


def test_a_suspect_runs_alone_and_so_does_a_job_before_its_last_death():
    cases = [(SUSPECT, 0), (INTERRUPTED, 1), (INTERRUPTED, 2)]
    alone = [must_run_alone(job_with(deaths=deaths), Interruption(kind, "")) for kind, deaths in cases]
    assert alone == [True, False, True]


def group(*errors):
    return BaseExceptionGroup("tasks", errors)


@pytest.mark.parametrize(
    ("error", "retry_on", "expected"),
    [
        (group(ConnectionResetError()), ["ConnectionError"], ("retry", 1)),
        (group(group(ConnectionError()), resqd.Timeout()), ["OSError", "resqd.Timeout"], ("retry", 1)),
        (group(ConnectionError(), KeyError()), ["ConnectionError"], ("fail", 0)),
        (group(KeyError()), ["ExceptionGroup"], ("retry", 1)),
        (group(group(resqd.Abort()), ConnectionError()), None, ("fail", 0)),
        (group(resqd.Cancelled()), None, ("fail", 0)),
        (group(resqd.Snooze(5), group(resqd.Snooze(9))), ["KeyError"], ("snooze", 9)),
        (group(resqd.Snooze(5), ConnectionError()), ["ConnectionError"], ("retry", 1)),
        (group(resqd.Snooze(5), KeyError()), ["ConnectionError"], ("fail", 0)),
        (TimeoutError(), ["socket.timeout"], ("retry", 1)),
        (OSError(), ["IOError"], ("retry", 1)),
    ],
)
def test_groups_are_judged_by_what_they_hold_and_aliases_by_what_they_mean(error, retry_on, expected):
    outcome = outcome_of(error, retries=1, backoff=[1], **{"retry_on": retry_on} if retry_on else {})
    assert (outcome.kind, outcome.delay) == expected


def test_backoff_doubles_with_jitter_up_to_an_hour():
    policy = read_section(Policy, {})
    for attempt, least in [(1, 10), (2, 20), (5, 160), (20, 3240), (10**6, 3240)]:
        delays = {backoff(policy, attempt) for _ in range(50)}
        assert len(delays) > 1
        assert least <= min(delays) <= max(delays) <= min(least * 1.25, 3600)
