"""A slot as both sides see it, and the race between a lane and a supervisor that takes its batch back."""

import itertools

import pytest

from resqd.ipc import slots
from resqd.ipc.slots import STALE_AFTER, Cursor, SlotFile, State
from resqd.model.outcome import Outcome


@pytest.fixture
def sides(tmp_path):
    """One slot, as the lane and the supervisor each map it."""
    files = [SlotFile.create(tmp_path / "slots", 2), SlotFile(tmp_path / "slots")]
    yield [file.slot(1) for file in files]
    for file in files:
        file.remove()


def race(sides, monkeypatch, stale_from, look_at, look_after):
    """Run a batch of three. Returns how many jobs started, and how many the supervisor left to the lane.

    The clock jumps at its reading number `stale_from`. The supervisor looks just before reading number
    `look_at`, or just after it. Each write of the lane's comes between two readings, so that is every order.
    """
    (lane, supervisor), readings, kept = sides, itertools.count(), []

    def look(now):
        if now > supervisor.stale_at:
            cursor = supervisor.cursor
            kept.append(max(cursor.position + (cursor.state >= State.RUNNING), 1))

    def clock():
        number = next(readings)
        before, now = (2 * STALE_AFTER * (one >= stale_from) for one in (number, number + look_after))
        if number == look_at:
            look(now)
        return before

    monkeypatch.setattr(slots, "monotonic", clock)
    lane.begin_claim()
    lane.begin_batch(5)
    started = 0
    while started < 3 and lane.begin_job(started, 60):
        lane.succeed(started)
        started += 1
    assert supervisor.cursor == Cursor(5, started, State.BETWEEN)
    return started, kept[0] if kept else None


def test_no_job_is_both_started_and_taken_back(sides, monkeypatch):
    orders = itertools.product(range(1, 12), range(12), [False, True])
    results = {race(sides, monkeypatch, *order) for order in orders}
    assert all(kept is None or started <= kept for started, kept in results)
    # Each job is taken back in some order, and in some the lane gives up one that it could have kept.
    assert results >= {(1, 1), (2, 2), (3, 3), (1, 2), (3, None)}


def test_a_lane_that_is_told_to_end_its_batch_still_runs_the_first_job(sides):
    lane, _ = sides
    lane.begin_batch(1)
    lane.end_batch_early()
    assert [lane.begin_job(position, 60) for position in (0, 1)] == [True, False]


def test_a_cancellation_reaches_only_the_job_that_it_was_meant_for(sides):
    lane, supervisor = sides
    lane.begin_only_job(1, 60, 0)
    seen = supervisor.cursor
    supervisor.cancel(seen)
    assert lane.is_cancelled
    lane.succeed(0)
    lane.begin_only_job(2, 60, 0)
    supervisor.cancel(seen)
    assert not lane.is_cancelled


def test_an_unsent_outcome_belongs_to_its_own_batch(sides):
    lane, supervisor = sides
    for number, outcome in enumerate(
        [Outcome("fail", b"a long\nrecord"), Outcome("retry", b"short", 2.5)], 1
    ):
        lane.begin_only_job(number, 60, 0)
        assert supervisor.unsent() is None
        lane.keep_unsent(outcome)
        assert (supervisor.state, supervisor.unsent()) == (State.UNSENT, outcome)
