"""Several hosts on one Redis, and the deaths of daemons and hosts."""

import json
import os
import shutil
import signal

import pytest

from tests.support.processes import is_alive
from tests.support.waiting import tool

QUICK = {"dead_after": 2}


def beats(redis):
    """Redis's time of each daemon's last heartbeat."""
    return [float(redis.client.hget(key, "beat") or 0) for key in redis.keys("resque:resqd:1:daemon:*")]


def outlast_dead_after(redis, daemon):
    """Until every daemon has beaten at a time when it could have recovered the others."""
    until = redis.client.time()[0] + 2 * QUICK["dead_after"] + 1
    daemon.until(lambda: (times := beats(redis)) and min(times) > until)


def test_a_restart_repeats_only_the_running_job_of_a_batch(daemon, redis, ledger):
    calls = [{"class": "Note", "args": [n]} for n in range(400)]
    calls.insert(200, {"class": "Run", "args": ["is_open('g') or die('daemon')"]})
    redis.push_raw(*map(json.dumps, calls))
    assert daemon.start(wait=False).wait() == -signal.SIGKILL
    ledger.open_gate("g")
    daemon.start().until(lambda: redis.stat("processed") == 401)
    assert (ledger.values(), redis.failures()) == (list(range(400)), [])
    daemon.stop()
    assert redis.leftovers() == []
    assert list((daemon.folder / "state").glob("runs*/*")) == []


def test_a_job_that_kills_the_daemon_three_times_ends_in_the_failed_list(daemon, redis, ledger):
    redis.push("Die", "daemon")
    redis.push("Note", "innocent")
    for _ in range(3):
        assert daemon.start(wait=False).wait() == -signal.SIGKILL
    daemon.start().until(ledger.values)
    [record] = redis.failures()
    assert (record["exception"], record["payload"]["class"]) == ("Resque::DirtyExit", "Die")
    assert ledger.values("start") == ["daemon"] * 3 + ["innocent"]


def test_on_interrupt_fail_never_runs_a_job_twice(daemon, redis, ledger):
    redis.push("Gate", "once")
    daemon.configure(jobs={"on_interrupt": "fail", "retries": 5}).start().until(
        lambda: ledger.values("start")
    )
    daemon.kill()
    [record] = daemon.start().until(redis.failures)
    assert "on_interrupt" in record["error"]
    assert ledger.values("start") == ["once"]


def test_a_dead_hosts_jobs_are_recovered_once_at_their_priority(new_daemon, redis, client, ledger):
    doomed = new_daemon(daemon=QUICK, default={"concurrency": 2}).start()
    client.enqueue("Gate", "ranked", priority=5)
    client.enqueue("Gate", "plain")
    doomed.until(lambda: len(ledger.entries("start")) == 2)
    others = [new_daemon(daemon=QUICK).start() for _ in range(3)]
    doomed.kill()
    others[0].until(lambda: len(ledger.entries("start")) == 4)
    reruns = {run["value"]: run["priority"] for run in ledger.entries("start")[2:]}
    assert reruns == {"ranked": 5, "plain": None}
    for gate in reruns:
        ledger.open_gate(gate)
    others[0].until(lambda: redis.stat("processed") == 2)
    for daemon in others:
        daemon.stop()
    assert (len(ledger.entries("start")), redis.leftovers(), redis.failures()) == (4, [], [])


def set_clock(daemon, offset):
    source = f"import time\nreal = time.time\ntime.time = lambda: real() + {offset}"
    (daemon.folder / "sitecustomize.py").write_text(source)
    daemon.environment["PYTHONPATH"] = str(daemon.folder)


def test_a_long_job_runs_once_among_hosts_with_wrong_clocks(new_daemon, redis, client, ledger):
    daemons = [new_daemon(daemon=QUICK) for _ in range(3)]
    set_clock(daemons[0], 3 * 3600)
    set_clock(daemons[1], -3 * 3600)
    for daemon in daemons:
        daemon.start()
    client.enqueue_many("Run", [["record('start'); signal.pause()"]] * 3)
    outlast_dead_after(redis, daemons[0])
    starts = sorted(run["at"] for run in ledger.entries("start"))
    assert len(starts) == len(redis.workers()) == 3
    assert starts[2] - starts[0] > 5 * 3600


def test_hosts_with_equal_names_and_pids_and_a_cloned_state_folder(new_daemon, redis, client, ledger):
    container = [tool("unshare"), "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
    first = new_daemon(daemon=QUICK).start(prefix=container)
    client.enqueue("Gate", "long")
    first.until(lambda: ledger.entries("start"))
    clone = new_daemon(daemon=QUICK)
    shutil.copytree(first.folder / "state", clone.folder / "state", ignore=shutil.ignore_patterns("control*"))
    clone.start(prefix=container)
    assert {
        daemon.await_event("daemon.starting")[0]["daemon"].split(":")[1][:2] for daemon in (first, clone)
    } == {"1-"}
    outlast_dead_after(redis, first)
    assert (ledger.values("start"), len(redis.workers())) == (["long"], 2)


def test_slots_from_another_boot_are_not_trusted(daemon, redis, ledger):
    redis.push("Gate", "g")
    daemon.start().until(lambda: ledger.entries("start"))
    daemon.kill()
    [origin] = daemon.folder.glob("state/runs*/*/origin")
    origin.write_text("another boot")
    [key] = redis.keys("resque:resqd:1:daemon:*")
    redis.client.hset(key, "beat", 1)  # Before this host started.
    assert daemon.start().await_event("job.interrupted")[0]["why"] == "its host restarted"
    daemon.until(lambda: ledger.values("start") == ["g", "g"])


@pytest.mark.parametrize("how", ["frozen", "cut off"])
def test_a_host_that_returns_counts_nothing_twice_and_registers_anew(new_daemon, redis, proxy, ledger, how):
    away = new_daemon(daemon=QUICK | {"poll_interval": 1}, redis={"url": proxy.url}).start()
    redis.push("Gate", "g")
    away.until(lambda: redis.keys("resque:worker:*default"))
    [worker], family = redis.workers(), [away.process.pid, *away.children()]
    other = new_daemon(daemon=QUICK).start()
    proxy.is_cut = how == "cut off"
    for pid in family if how == "frozen" else ():
        os.kill(pid, signal.SIGSTOP)
    other.until(lambda: len(ledger.entries("start")) == 2)
    ledger.open_gate("g")
    proxy.is_cut = False
    for pid in family:
        os.kill(pid, signal.SIGCONT)
    away.await_event("worker.lease_lost")
    away.until(lambda: worker in redis.workers())
    other.stop()
    redis.push("Note", "after")
    away.until(lambda: "after" in ledger.values())
    away.stop()
    assert (redis.stat("processed"), redis.failures(), redis.leftovers()) == (2, [], [])


def test_an_outage_longer_than_dead_after_makes_nobody_look_dead(new_daemon, redis, client, ledger):
    daemons = [new_daemon(daemon=QUICK).start() for _ in range(2)]
    client.enqueue_many("Gate", [["a"], ["b"]])
    daemons[0].until(lambda: len(ledger.entries("start")) == 2)
    redis.client.client_pause(3000)
    outlast_dead_after(redis, daemons[0])
    assert len(ledger.entries("start")) == 2
    assert not any(daemon.events("job.interrupted") for daemon in daemons)


def test_a_restart_kills_what_the_interrupted_job_had_started(daemon, redis, ledger):
    redis.push("Run", "child = subprocess.Popen(['sleep', '600']); record('start', child.pid); child.wait()")
    [first] = daemon.start().until(lambda: ledger.values("start"))
    daemon.kill()
    assert is_alive(first)
    daemon.configure(daemon={"shutdown_grace": 0}).start().until(lambda: len(ledger.values("start")) == 2)
    assert not is_alive(first)
    daemon.stop()
