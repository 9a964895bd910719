"""`resqd.testing` runs middleware as a worker does."""

import pytest

import resqd
from resqd.api.declared import Declared


def plain():
    raise KeyError


async def asynchronous():
    raise KeyError


@pytest.mark.parametrize("function", [plain, asynchronous])
def test_drain_runs_both_forms_of_middleware(resqd_queues, monkeypatch, function):
    seen = []

    def swallowing(job):
        try:
            yield
        except KeyError:
            seen.append(f"swallowed in {job.name}")

    def repeating(job, call_next):
        call_next()
        call_next()

    def outermost(job):
        yield
        seen.append(resqd.current() is job)

    monkeypatch.setattr(Declared, "middleware", [outermost, repeating, swallowing])
    resqd.Client("redis://127.0.0.1:1").enqueue("Job")
    assert resqd_queues.drain({"Job": function}) == 1
    assert seen == ["swallowed in Job", "swallowed in Job", True]
