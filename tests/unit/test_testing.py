"""`resqd.testing`, and the types that users' code sees."""

import asyncio
import functools
import itertools
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import resqd
from resqd.testing import Enqueued, capture
from tests.support.waiting import lacking

seen = []


@resqd.job("Testing::Remember", queue="memory")
def remember(value, *, times=1):
    seen.append((value, times, resqd.current().queue))
    if times > 1:
        remember.enqueue(value, times=times - 1)


@resqd.job("Testing::Raise")
async def snooze_or_fail(snooze):
    raise resqd.Snooze(5) if snooze else KeyError("x")


@pytest.fixture(autouse=True)
def forget():
    seen.clear()


def test_enqueues_are_captured_and_drained_through_json(resqd_queues):
    remember.using(delay=60).enqueue((1, 2), times=2)
    remember.using(priority=1).enqueue("first")
    assert resqd_queues.jobs == [
        Enqueued("Testing::Remember", [[1, 2], {"times": 2}], "memory", delay=60),
        Enqueued("Testing::Remember", ["first"], "memory", priority=1),
    ]
    assert resqd_queues.drain() == 3
    assert seen == [("first", 1, "memory"), ([1, 2], 2, "memory"), ([1, 2], 1, "memory")]
    with pytest.raises(TypeError):
        remember.enqueue({1, 2})


def test_explicit_clients_and_jobs_by_name(resqd_queues):
    resqd.Client("unix:///nonexistent").enqueue_many("Ruby::Job", [[1], [2]])
    with pytest.raises(resqd.UnknownJob):
        resqd_queues.drain()
    resqd_queues.drain({"Ruby::Job": lambda n: seen.append(n)})
    assert seen == [2]


def test_uniqueness_failures_and_snoozes(resqd_queues):
    once = snooze_or_fail.using(unique=True)
    assert [once.enqueue(True), once.enqueue(True), once.enqueue(False)] == [True, False, True]
    with pytest.raises(KeyError):
        resqd_queues.drain()
    assert [(job.args, job.delay) for job in resqd_queues.jobs] == [([True], 5)]
    assert once.enqueue(False)


def test_a_snooze_inside_a_task_group_is_a_snooze(resqd_queues):
    async def grouped():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(snooze_or_fail(True))

    resqd.default_client().enqueue("Grouped")
    resqd_queues.drain({"Grouped": grouped})
    assert [job.delay for job in resqd_queues.jobs] == [5]


def test_under_a_decorator_that_only_forwards_arguments_are_checked_and_travel_by_position(resqd_queues):
    def traced(function):
        @functools.wraps(function)
        def wrapper(*args: object, **kwargs: object):
            seen.append(function.__name__)
            return function(*args, **kwargs)

        return wrapper

    def with_session(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            kwargs["session"] = "open"
            return function(*args, **kwargs)

        return wrapper

    def work(a, b=2, c=3, *, session):
        seen.append((a, b, c, session))

    forwarded = resqd.job("Testing::Forwarded")(traced(traced(work)))
    with pytest.raises(TypeError, match="session"):
        forwarded.enqueue(1)
    forwarded.enqueue(1, c=9, session="mine")
    assert resqd_queues.jobs[0].args == [1, 2, 9, {"session": "mine"}]
    resqd.job("Testing::Supplied")(traced(with_session(work))).enqueue(1, c=9)
    resqd_queues.drain()
    assert seen == ["work", "work", (1, 2, 9, "mine"), "work", (1, 2, 9, "open")]


@pytest.mark.parametrize("unique", [False, True])
def test_capturing_and_draining_are_linear(unique):
    job = remember.using(unique=unique)

    def work(count):
        with capture() as queues:
            added = [job.enqueue(n // 2) for n in range(count)]
            assert queues.drain() == sum(added) == (count // 2 if unique else count)

    def lines_run(count):
        lines = itertools.count()

        def trace(*_):
            next(lines)
            return trace

        sys.settrace(trace)
        try:
            work(count)
        finally:
            sys.settrace(None)
        return next(lines)

    work(2)
    assert lines_run(800) < 4.1 * lines_run(200)


def test_taking_a_job_out_of_the_list_releases_its_lock(resqd_queues):
    once = remember.using(unique=True)
    once.enqueue_many([[1], [2], [3]])
    del resqd_queues.jobs[0]
    assert [once.enqueue(n) for n in (3, 2, 1, 1)] == [False, False, True, False]
    resqd_queues.jobs.clear()
    assert once.enqueue(2)


def test_mypy_accepts_the_right_calls_and_catches_each_wrong_one():
    if not find_spec("mypy"):
        lacking("mypy")
    calls = Path(__file__).with_name("typed_calls.py")
    argv = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", calls]
    done = subprocess.run(argv, capture_output=True, text=True, cwd=calls.parents[2])
    assert done.returncode == 0, done.stdout
