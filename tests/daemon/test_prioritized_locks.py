"""The locks that resque_solo takes for jobs that resque-prioritize has given a priority."""

import pytest

from resqd.admin import Admin, Filter

# Written by resque_solo 0.5.0 with resque-prioritize 0.1.0, through `enqueue` and through `enqueue_to`.
MEMBERS = {
    '{"class":"Uniq{{priority}:10}","args":[1,{"z":1,"a":2}]}'
    "{{uuid}:916e3842-9562-4768-875c-545105201c58}": 10,
    '{"class":"Uniq{{priority}:-3}","args":[2]}{{uuid}:b1a9fe55-76fd-4179-939f-929ba0cde358}': -3,
}
LOCKS = [
    "resque:solo:queue:q_prioritized:job:8d9b6df106ca08e3e358ae6bf1957b3a",
    "resque:solo:queue:q:job:c03835ab6229e33f6f10c0c1dc9cc6dd",
]
STRAY = "resque:solo:queue:q_prioritized:job:stray"


@pytest.fixture(autouse=True)
def _enqueued(redis):
    redis.client.sadd("resque:queues", "q_prioritized")
    redis.client.zadd("resque:queue:q_prioritized", MEMBERS)
    redis.client.mset(dict.fromkeys([*LOCKS, STRAY], 1))


@pytest.mark.parametrize("served", ["q", "q_prioritized"])
def test_running_a_job_releases_its_lock(daemon, redis, served):
    daemon.write_jobs("def run(*args): pass")
    daemon.configure(job={"Uniq": {"handler": "myjobs:run"}}, default={"queues": [served]})
    assert "1 uniqueness locks" in (report := daemon.command("check").stdout)
    assert STRAY in report
    daemon.start().until(lambda: redis.stat("processed") == 2 and redis.keys("resque:solo:*") == [STRAY])


def test_removing_a_job_releases_its_lock(redis):
    assert Admin(redis.url).queues.remove("q", Filter()).count == 2
    assert redis.keys("resque:solo:*") == [STRAY]
