"""What recovery does with a dead worker's batch, given its slot."""

import json

import pytest

from resqd.ipc.slots import Cursor, State
from resqd.model.metadata import CRASHED, INTERRUPTED, TIMED_OUT, Interruption, Metadata
from resqd.model.outcome import Outcome
from resqd.store.leases import Batch
from resqd.supervisor.recovery.decisions import SlotSnapshot, decide
from resqd.wire import metadata
from resqd.wire.payload import LARGE
from resqd.wire.records import original_bytes
from tests.support.payloads import decode

WORKER = "host-resqd:1-abc-0:default"
JOBS = [b'{"class":"J","args":[%d]}' % n for n in range(4)]
STOP, CRASH, TIMEOUT = (
    Interruption(kind, "why", worker=WORKER) for kind in (INTERRUPTED, CRASHED, TIMED_OUT)
)


def at(position, state=State.RUNNING, batch=7, unsent=None):
    return SlotSnapshot(Cursor(batch, position, state), unsent)


def decided(snapshot, cause=STOP, payloads=JOBS, settled=0, **more):
    return decide(WORKER, Batch("0", 7, "default", settled, payloads), snapshot, cause, **more)


def returned(decision):
    return [decode(payload) for payload in decision.report.interrupted]


@pytest.mark.parametrize(
    ("snapshot", "done", "interrupted"),
    [
        (at(2), 2, [2]),
        (at(2, State.BETWEEN), 2, []),
        (at(4, State.BETWEEN), 4, []),
        (at(2, State.UNSENT), 2, [2]),  # Its outcome could not be written down.
        (at(3, batch=6), 0, []),  # The claim's reply never arrived.
        (at(0, batch=8), 1, [1, 2, 3]),  # Redis has gone back to an older state.
        (None, 1, [1, 2, 3]),  # The host is lost.
    ],
)
def test_which_jobs_are_done_and_which_were_cut_short(snapshot, done, interrupted):
    decision = decided(snapshot, settled=1)
    assert (decision.report.done, decision.report.outcome) == (done, None)
    assert [(job.args, job.id) for job in returned(decision)] == [([n], f"abc-7-{n}") for n in interrupted]


def test_an_outcome_that_was_not_sent_is_sent_now():
    outcome = Outcome("retry", b"payload", 5)
    report = decided(at(1, State.UNSENT, unsent=outcome), CRASH).report
    assert (report.done, report.outcome, list(report.interrupted)) == (1, outcome, [])


@pytest.mark.parametrize("size", [1, LARGE])
@pytest.mark.parametrize("daemon_died", [False, True])
def test_a_job_keeps_its_bytes_and_its_metadata(size, daemon_died):
    plain = b'{"class":"J", "args":[1.10,"%s"]}' % (b"x" * size)
    before = Metadata("mine", 3, 1, None, "a.b", [None, "text"], "earlier", None, {"resqd_extra": {"new": 1}})
    decision = decided(at(0), payloads=[metadata.append(plain, before)], daemon_died=daemon_died)
    assert metadata.split(decision.report.interrupted[0])[0] == plain
    assert returned(decision)[0].metadata == before._replace(deaths=1 + daemon_died, interruption=STOP)


def test_only_a_failure_asks_for_a_verdict():
    asked = [decided(at(0), cause).report.needs_verdict for cause in (STOP, CRASH, TIMEOUT)]
    assert asked == [False, True, True]


def test_a_stop_does_not_erase_a_failure_that_awaits_its_verdict():
    decision = decided(at(0), STOP, decided(at(0), TIMEOUT).report.interrupted)
    assert (returned(decision)[0].metadata.interruption, decision.report.needs_verdict) == (TIMEOUT, True)


@pytest.mark.parametrize("payload", [b"\xff", decided(at(0), CRASH).report.interrupted[0]])
def test_a_payload_that_kills_whoever_reads_it_fails_at_once(payload):
    decision = decided(at(0), CRASH, [payload])
    record = json.loads(decision.report.outcome.data)
    assert (record["exception"], original_bytes(record["payload"])) == ("Resque::DirtyExit", payload)
    assert record["payload"]["resqd"]["id"] == decision.given_up[0].id == "abc-7-0"


def test_an_unreadable_payload_goes_back_as_it_was():
    assert decided(None, STOP, [b"\xff"]).report.interrupted == [b"\xff"]
