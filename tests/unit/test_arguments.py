"""A keyword is bound by its name whatever a deploy did to the signature, and equal calls are equal."""

import functools
import json

import pytest

import resqd
from resqd.api.arguments import CallShape
from resqd.api.pipeline import Target
from resqd.model.delivery import Delivery
from tests.support.payloads import decode


@resqd.job("Arguments::Refund")
def refund(order, reason="none", notify=False, *, by=None): ...


def arrives(queues, deployed):
    got = []
    queues.drain({refund.name: functools.wraps(deployed)(lambda *a, **k: got.append(deployed(*a, **k)))})
    return got[0]


@pytest.mark.parametrize(
    ("deployed", "expected"),
    [
        (lambda order, full=False, notify=False: (order, full, notify), (7, False, True)),
        (lambda notify, order: (order, notify), (7, True)),
        (lambda *, order, notify: (order, notify), (7, True)),
        (lambda order, reason="new", notify=False: (order, reason, notify), (7, "new", True)),
        (lambda order, **more: (order, more), (7, {"notify": True})),
        (lambda order, send_mail=False: None, "notify"),
        (lambda order: None, "notify"),
        (lambda order, notify, /: None, "positional"),
        (lambda order, amount, notify: None, "amount"),
        (lambda *args: None, "order"),
    ],
)
def test_a_keyword_is_bound_by_name_or_the_job_fails(resqd_queues, deployed, expected):
    refund.enqueue(order=7, notify=True)
    assert resqd_queues.jobs[0].args == [7, "none", True]
    if isinstance(expected, str):
        with pytest.raises(TypeError, match=expected):
            arrives(resqd_queues, deployed)
    else:
        assert arrives(resqd_queues, deployed) == expected


def test_a_keyword_only_parameter_may_become_positional(resqd_queues):
    refund.enqueue(7, by="Ada")
    assert arrives(resqd_queues, lambda order, extra=None, by=None: (order, extra, by)) == (7, None, "Ada")


def test_under_a_decorator_a_worker_without_the_names_gets_the_same_call(resqd_queues):
    def with_session(function):
        return functools.wraps(function)(lambda *args, **kwargs: function(*args, session="open", **kwargs))

    @resqd.job("Arguments::Decorated")
    @with_session
    def work(a, b=2, c=3, lock=object(), d=4, *, session=None):  # noqa: B008
        got.append((a, b, c, d))

    got = []
    work.enqueue(1, c=9)
    work.enqueue(1, d=9)
    assert resqd_queues.jobs[0].args == [1, 2, 9]
    resqd_queues.drain()
    assert got == [(1, 2, 9, 4), (1, 2, 3, 9)]


def test_equal_calls_take_one_lock_however_they_are_spelt(resqd_queues):
    once = refund.using(unique=True)
    equal = [
        once.enqueue(7, notify=True),
        once.enqueue(7, "none", True),
        once.enqueue(notify=True, order=7.0),
        once.enqueue(7, reason="none", notify=True, by=None),
    ]
    assert equal == [True, False, False, False]
    assert all([once.enqueue(7), once.enqueue("7"), once.enqueue(7, notify=1), once.enqueue(7, by="Ada")])
    assert [once.enqueue({"a": 1, "b": 2}), once.enqueue({"b": 2, "a": 1})] == [True, False]


@pytest.mark.parametrize(
    ("function", "spellings"),
    [
        (refund.function, [[7], [7, "none"], [7, "none", False, {"by": None}], [7, {"by": None}]]),
        (lambda: None, [[], [None]]),
        (lambda a, b=(), c=len, *rest: None, [[1], [1, []]]),
    ],
)
def test_a_process_without_the_code_finds_the_same_lock(function, spellings):
    own = CallShape.of(function)
    described = CallShape.from_description(json.loads(json.dumps(own.describe())))
    commands = [
        Target("J", Delivery(unique=True), shape).commands(spellings, "")[0] for shape in (own, described)
    ]
    holders = [decode(payload).metadata.unique for command in commands for payload in command.payloads]
    assert len({holder.partition(".")[0] for holder in holders}) == 1
