"""Which of a dead worker's jobs is to blame."""

import pytest

from resqd.model.metadata import CANCELLED, CRASHED, INTERRUPTED, SUSPECT, TIMED_OUT
from resqd.supervisor.recovery.blame import Death, WorkingLane, assign
from resqd.system import PACKAGE

SEGFAULT = f"""Fatal Python error: Segmentation fault

Thread 0x000000000000000a (most recent call first):
  File "/app/jobs.py", line 3 in innocent

Current thread 0x000000000000000b (most recent call first):
  File "{PACKAGE}_jobs/images.py", line 9 in resize
  File "{PACKAGE}/worker/calling.py", line 1 in call_job
  File "/app/middleware.py", line 5 in timed
  File "{PACKAGE}/worker/runner.py", line 1 in run
  File "/usr/lib/python3/threading.py", line 1 in _bootstrap
"""
OVERDUE, AT_FAULT = {"is_overrunning": True}, {"is_overrunning": True, "is_at_fault": True}
STUCK, STOPPED = {"was_stuck": True}, {"was_cut_short": True}


def blame(*lanes, **death):
    working = [WorkingLane(lane, **{"thread": 10 + lane} | one) for lane, one in enumerate(lanes)]
    return list(assign(Death("worker", "was killed by SIGKILL", working, **death)).values())


@pytest.mark.parametrize(
    ("lanes", "death", "kinds"),
    [
        ([], {}, []),
        ([{}], {}, [CRASHED]),
        ([{}, {}], {}, [SUSPECT, SUSPECT]),
        ([{}, {}], {"dumped": SEGFAULT}, [INTERRUPTED, CRASHED]),
        ([{}, {"thread": 11}, {"thread": 11}], {"dumped": SEGFAULT}, [INTERRUPTED, SUSPECT, SUSPECT]),
        ([{"thread": 1}, {"thread": 2}], {"dumped": SEGFAULT}, [SUSPECT, SUSPECT]),
        ([OVERDUE], {}, [TIMED_OUT]),
        ([OVERDUE, {}], STUCK, [TIMED_OUT, INTERRUPTED]),
        ([OVERDUE, OVERDUE], STUCK, [SUSPECT, SUSPECT]),
        ([AT_FAULT, OVERDUE], STUCK, [TIMED_OUT, SUSPECT]),
        ([AT_FAULT, AT_FAULT], STUCK, [TIMED_OUT, TIMED_OUT]),
        ([OVERDUE | {"is_cancelled": True}, {}], STUCK, [CANCELLED, INTERRUPTED]),
        ([{}], STOPPED, [INTERRUPTED]),
        ([AT_FAULT, OVERDUE, {"is_cancelled": True}], STOPPED, [TIMED_OUT, INTERRUPTED, CANCELLED]),
    ],
)
def test_who_is_blamed(lanes, death, kinds):
    assert [one.kind for one in blame(*lanes, **death)] == kinds


def test_only_the_guilty_job_gets_a_backtrace_and_it_has_just_the_users_frames():
    innocent, guilty = blame({}, {"ran_for": 1.25}, dumped=SEGFAULT)
    assert innocent.backtrace == []
    assert guilty.backtrace == [f"{PACKAGE}_jobs/images.py:9:in `resize'", "/app/middleware.py:5:in `timed'"]
    assert (guilty.worker, guilty.duration) == ("worker", 1.25)


def test_each_reason_says_what_happened():
    found = [
        *blame({}),
        *blame(OVERDUE | {"timeout": 90}, {}, **STUCK),
        *blame({}, **STOPPED),
        blame({}, {})[0],
    ]
    assert [one.reason for one in found] == [
        "the worker was killed by SIGKILL",
        "timed out after 1m30s; killed after 5s more",
        "its worker was killed by SIGKILL over another job",
        "the daemon stopped before it finished",
        "its worker was killed by SIGKILL with 2 jobs running",
    ]
