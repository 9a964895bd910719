"""What the admin API learns from running daemons."""

from resqd.store import Server, leases
from resqd.store.pauses import Limit


def test_each_queue_says_why_it_is_not_moving(admin, daemon, redis, ledger):
    pool = {"queues": ["single", "slow", "held", "broken", "empty"], "concurrency": 2}
    daemon.configure(default=pool, queue={"single": {"max_running": 1}, "slow": {"rate": "1/h"}})
    admin.queues.pause("held_prioritized")
    redis.client.set("resque:queue:broken", "text")
    for queue in ["single", "slow", "held", "stray"] * 2:
        redis.push("Gate" if queue == "single" else "Note", queue, queue=queue)
    expected = {
        "broken": "the key resque:queue:broken holds a string",
        "empty": None,
        "held": "paused",
        "single": "at its limit of 1 running",
        "slow": "at its limit of 1 in 1h",
        "stray": "served by nobody",
    }
    daemon.start().until(lambda: {queue.name: queue.why for queue in admin.queues.all()} == expected)


def test_a_daemon_that_stops_beating_is_a_problem(admin, daemon, redis):
    daemon.start().until(lambda: admin.status().is_healthy)
    daemon.kill()
    redis.client.hincrbyfloat(*redis.keys("resque:resqd:1:daemon:*"), "beat", -30)
    [problem] = admin.status().problems
    assert "has been silent" in problem


def test_a_limit_that_a_daemon_reports_by_glob_explains_each_matching_queue(admin, daemon, redis):
    limits = {"hooks-*": {"max_running": 1}, "hooks-wide": {"max_running": 5}}
    daemon.configure(queue=limits).start()
    for queue in ("hooks-a", "hooks-wide"):
        redis.push("Note", queue=queue)
        redis.push("Note", queue=queue)
        server, sources = Server.at(redis.url), leases.Sources.of([queue], {queue: Limit(1)})
        leases.register(server, worker := f"other-resqd:1-{queue[6:]}-0:none", "other", 60, 0, {})
        leases.claim(server, worker, 1, leases.Exchange(lanes=["0"]), sources)
    expected = {"default": None, "hooks-a": "at its limit of 1 running", "hooks-wide": "served by nobody"}
    daemon.until(lambda: {queue.name: queue.why for queue in admin.queues.all()} == expected)
