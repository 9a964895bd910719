"""Schedules, across hosts and restarts."""

from datetime import datetime


def fired(daemons, result="fired"):
    return [event for daemon in daemons for event in daemon.events(f"schedule.{result}")]


def test_each_tick_fires_once_across_hosts(new_daemon, redis, ledger):
    schedule = {"tick": {"job": "Note", "args": ["tick"], "every": "250ms", "priority": 2}}
    daemons = [new_daemon(schedule=schedule).start() for _ in range(3)]
    daemons[0].until(lambda: len(ledger.values()) >= 8)
    for daemon in daemons:
        daemon.stop()
    times = [datetime.fromisoformat(event["timestamp"]).timestamp() for event in fired(daemons)]
    assert len(times) <= max(times) // 0.25 - min(times) // 0.25 + 2  # Three hosts would make thrice that.
    assert len(times) == len(ledger.values()) + redis.client.zcard("resque:queue:default_prioritized")


def test_missed_ticks_collapse_and_a_new_schedule_does_not_fire_for_the_past(daemon, redis, ledger):
    daemon.configure(schedule={"yearly": {"job": "Note", "cron": "0 0 1 1 *"}}).start()
    [key] = daemon.until(lambda: redis.client.hkeys("resque:resqd:1:schedules"))
    daemon.stop()
    assert fired([daemon]) == []
    redis.client.hset("resque:resqd:1:schedules", key, "1000000000.0 fired")
    daemon.start().until(ledger.values)
    daemon.stop()
    assert len(fired([daemon])) == 1


def test_a_reload_changes_schedules(daemon, redis, ledger):
    daemon.start().reload(schedule={"a": {"job": "Note", "args": ["a"], "every": "100ms"}})
    daemon.until(ledger.values)
    daemon.reload(schedule={"a": None, "b": {"job": "Note", "args": ["b"], "every": "100ms"}})
    daemon.until(lambda: ledger.values()[-3:] == ["b"] * 3)
    assert redis.client.hlen("resque:resqd:1:schedules") == 1


def test_a_tick_can_be_skipped_while_the_last_run_is_unfinished(new_daemon, ledger):
    schedule = {"slow": {"job": "Gate", "args": ["g"], "every": "100ms", "overlap": False}}
    daemons = [new_daemon(schedule=schedule).start() for _ in range(2)]
    daemons[0].until(lambda: len(fired(daemons, "skipped")) >= 3 and ledger.values("start"))
    assert len(fired(daemons)) == 1
    ledger.open_gate("g")
    daemons[0].until(lambda: len(ledger.values()) >= 2)


def test_a_schedule_that_was_removed_across_a_restart_comes_back_as_new(daemon, redis):
    yearly = {"yearly": {"job": "Note", "cron": "0 0 1 1 *"}}
    daemon.configure(schedule=yearly).start()
    [key] = daemon.until(lambda: redis.client.hkeys("resque:resqd:1:schedules"))
    daemon.stop()
    redis.client.hset(
        "resque:resqd:1:schedules", mapping={key: "1000000000.0 fired", "another host's": "1.0 "}
    )
    daemon.configure(schedule=None).start().until(lambda: redis.client.hlen("resque:resqd:1:schedules") == 1)
    daemon.stop()
    daemon.configure(schedule=yearly).start().until(
        lambda: redis.client.hlen("resque:resqd:1:schedules") == 2
    )
    daemon.stop()
    assert fired([daemon]) == []
