"""Redis's clock is set back, or forward and back."""

import pytest

from resqd.config import read_section
from resqd.config.settings import Schedule
from resqd.supervisor.threads.timer import is_stranded

HOUR, DAY = 3600, 86400


@pytest.fixture
def redis(new_redis):
    return new_redis().with_settable_clock().start()


@pytest.mark.parametrize(
    ("when", "step_back", "restarts"),
    [
        ({"every": "1s"}, HOUR, True),
        ({"every": "1m"}, 2, False),
        ({"cron": "0 0 * * *"}, 2, False),
        ({"cron": "0 0 * * *"}, HOUR, False),
        ({"cron": "0 0 * * *"}, 3 * DAY, True),
        ({"cron": "0 0 * * *"}, -HOUR, False),
    ],
)
def test_a_small_step_back_repeats_no_tick(when, step_back, restarts):
    last = 20_000 * DAY + 0.004
    assert is_stranded(read_section(Schedule, {"job": "J", **when}), last, last - step_back) == restarts


@pytest.mark.parametrize(("before", "after"), [(0, -HOUR), (DAY, 0)])
def test_everything_carries_on(new_daemon, redis, client, ledger, before, after):
    doomed = new_daemon(default={"queues": ["doomed"]}, daemon={"dead_after": 1}).start()
    daemon = new_daemon(
        default={"queues": ["limited", "default"]},
        jobs={"retries": 1, "backoff": ["4s"]},
        queue={"limited": {"rate": "3/300ms"}},
        schedule={"tick": {"job": "Note", "args": ["tick"], "every": "200ms"}},
        daemon={"dead_after": 1},
    ).start()
    redis.set_clock(before)

    def work():
        ticks, limited = ledger.values().count("tick"), ledger.values().count("limited")
        client.enqueue_many("Note", [["limited"]] * 5, queue="limited")
        daemon.until(lambda: ledger.values().count("limited") == limited + 5)
        daemon.until(lambda: ledger.values().count("tick") > ticks + 1)

    work()
    client.enqueue("Fail", "retried", 2)
    daemon.until(lambda: redis.client.exists("resque:resqd:1:waiting"))
    doomed.kill()
    redis.set_clock(after)
    work()
    daemon.until(lambda: redis.client.zcard("resque:resqd:1:daemons") == 1)
    daemon.until(lambda: "retried" in ledger.values())
