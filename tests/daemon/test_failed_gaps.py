"""Deep in the failed list, a bulk change leaves gaps for a few steps. None may stay, or be listed."""

import json

import pytest

from resqd.admin import Admin, Filter, sweep


@pytest.fixture
def admin(redis, monkeypatch):
    monkeypatch.setattr(sweep, "_SHALLOW", 0)
    monkeypatch.setattr(sweep, "_MOST_GAPS", 300)
    records = [
        {"payload": {"class": "J", "args": [n]}, "queue": "q", "exception": "Kept" if n % 3 else "Chosen"}
        for n in range(6000)
    ]
    redis.client.rpush("resque:failed", *map(json.dumps, records))
    return Admin(redis.url)


def failed(redis):
    return [record["payload"]["args"] for record in redis.failures()]


@pytest.mark.parametrize("verb", ["retry", "remove"])
def test_a_change_takes_just_what_matches_in_order(admin, redis, verb):
    seen_open = []
    change = getattr(admin.failed, verb)(
        Filter(exception="Chosen"), progress=lambda *_: seen_open.append(redis.keys("*gaps"))
    )
    assert (change.count, any(seen_open), redis.keys("*gaps")) == (2000, True, [])
    assert failed(redis) == [[n] for n in range(6000) if n % 3]
    assert [job["args"] for job in redis.queued("q")] == (
        [[n] for n in range(0, 6000, 3)] if verb == "retry" else []
    )


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_change_that_is_cut_short_leaves_each_job_in_one_place(
    admin, redis, daemon, monkeypatch, is_killed
):
    def interrupt(done, _total):
        if done > 2000 and redis.keys("*gaps"):
            raise KeyboardInterrupt

    if is_killed:
        monkeypatch.setattr(sweep.Sweep, "close", lambda self: None)
    with pytest.raises(KeyboardInterrupt):
        admin.failed.retry(Filter(exception="Chosen"), progress=interrupt)
    assert len(list(admin.failed.find())) + len(redis.queued("q")) == 6000
    assert ([] in failed(redis)) == is_killed
    if is_killed:
        daemon.configure(daemon={"dead_after": 1}).start().until(lambda: not redis.keys("*gaps"))
    assert sorted(failed(redis) + [job["args"] for job in redis.queued("q")]) == [[n] for n in range(6000)]
