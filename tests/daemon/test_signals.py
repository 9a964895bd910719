"""Each signal against each kind of process, with jobs in flight."""

import os
import signal
from contextlib import suppress
from signal import SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR2

import pytest

from tests.support.processes import is_alive

ALL = [SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR2, SIGCONT, SIGKILL]


@pytest.fixture
def busy(daemon, redis, ledger):
    """One job is done, one is running and one is queued."""
    redis.push("Note", "before")
    redis.push("Gate", "running")
    redis.push("Note", "after")
    daemon.start().until(lambda: "running" in ledger.values("start") and len(redis.queued()) == 1)
    return daemon


def name(number):
    return number.name


@pytest.mark.parametrize("number", [SIGTERM, SIGINT, SIGQUIT], ids=name)
def test_a_stop_lets_the_running_job_finish_and_takes_no_other(busy, redis, ledger, number):
    family = busy.children()
    busy.signal(number)
    busy.until(lambda: "Draining: waiting for Gate" in busy.status_line())
    assert {"STOPPING=1", "EXTEND_TIMEOUT_USEC=15000000"} <= set(busy.notifications)
    ledger.open_gate("running")
    assert busy.wait() == 0
    assert ledger.values() == ["before", "running"]
    assert redis.queued() == [{"class": "Note", "args": ["after"]}]
    assert (redis.stat("processed"), redis.failures(), redis.leftovers()) == (2, [], [])
    assert not any(map(is_alive, family))


def test_a_second_int_skips_the_wait(busy, redis, ledger):
    busy.signal(SIGINT)
    busy.await_event("daemon.stopping")
    busy.signal(SIGINT)
    assert busy.wait() == 0
    assert [job["args"] for job in redis.queued()] == [["running"], ["after"]]
    assert [event["job"] for event in busy.events("job.interrupted")] == ["Gate"]
    assert (redis.failures(), redis.leftovers()) == ([], [])


def test_a_job_that_outlasts_the_grace_runs_again_without_spending_a_retry(busy, redis, ledger):
    busy.reload(daemon={"shutdown_grace": "100ms"})
    for runs in range(2, 6):  # More often than the deaths that would fail it.
        busy.stop()
        busy.start().until(lambda runs=runs: ledger.values("start").count("running") == runs)
    ledger.open_gate("running")
    busy.until(lambda: redis.stat("processed") == 3)
    assert ledger.values() == ["before", "running", "after"]
    runs = [entry for entry in ledger.entries("start") if entry["value"] == "running"]
    assert len({(run["id"], run["attempt"]) for run in runs}) == 1


def test_usr2_pauses_and_cont_resumes(busy, redis, ledger):
    busy.signal(SIGUSR2)
    busy.await_event("daemon.paused")
    ledger.open_gate("running")
    busy.until(lambda: redis.stat("processed") == 2 and busy.status_line().startswith("Paused: 0 of 1"))
    busy.reload()
    assert len(redis.queued()) == 1
    busy.signal(SIGCONT)
    busy.until(lambda: ledger.values() == ["before", "running", "after"])


def test_hup_reloads_without_touching_the_running_job(busy, ledger):
    busy.signal(SIGHUP)
    busy.await_event("daemon.reloaded")
    ledger.open_gate("running")
    busy.until(lambda: len(ledger.values()) == 3)
    assert ledger.values("start") == ["before", "running", "after"]


def test_a_killed_supervisor_takes_its_children_along_and_a_restart_recovers(busy, redis, ledger):
    busy.kill()
    ledger.open_gate("running")
    busy.start().until(lambda: redis.stat("processed") == 3)
    assert ledger.values("start") == ["before", "running", "running", "after"]
    busy.stop()
    assert (redis.failures(), redis.leftovers()) == ([], [])


@pytest.mark.parametrize("number", ALL, ids=name)
@pytest.mark.parametrize("kind", ["worker", "template"])
def test_a_signal_to_a_child(busy, redis, ledger, kind, number):
    [pid] = busy.children(f"resqd: {kind}")
    os.kill(pid, number)
    ledger.open_gate("running")
    busy.until(lambda: redis.stat("processed") == 3)
    if (kind, number) == ("worker", SIGKILL):
        assert ledger.values() == ["before", "after"]
        assert [record["exception"] for record in redis.failures()] == ["Resque::DirtyExit"]
    else:
        assert (ledger.values(), redis.failures()) == (["before", "running", "after"], [])
    assert ledger.values("start") == ["before", "running", "after"]
    busy.until(lambda: len(busy.workers()) == len(busy.templates()) == 1)
    busy.stop()
    assert redis.leftovers() == []


@pytest.mark.parametrize("number", [SIGTERM, SIGINT, SIGHUP, SIGKILL], ids=name)
def test_a_signal_to_every_process_at_once(busy, redis, ledger, number):
    for pid in [busy.process.pid, *busy.children()]:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    ledger.open_gate("running")
    if number != SIGHUP:
        assert busy.wait() == (-SIGKILL if number == SIGKILL else 0)
        busy.start()
    busy.until(lambda: redis.stat("processed") == 3)
    assert (ledger.values(), redis.failures()) == (["before", "running", "after"], [])


def test_a_burst_of_signals_has_one_orderly_outcome(busy, redis, ledger):
    for number in [SIGHUP, SIGUSR2, SIGCONT] * 30 + [SIGTERM, SIGHUP, SIGQUIT] * 30:
        busy.signal(number)
    busy.await_event("daemon.stopping")
    ledger.open_gate("running")
    assert busy.wait() == 0
    assert len(busy.events("daemon.stopping")) == 1
    assert (ledger.values(), redis.leftovers()) == (["before", "running"], [])


@pytest.fixture
def loading(daemon, ledger):
    daemon.write_jobs("""
        import resqd, ledger
        ledger.record("importing")
        ledger.pass_gate("import")
        @resqd.job
        def anything(): pass
    """)
    daemon.start(wait=False).until(lambda: ledger.entries("importing"))
    return daemon


def test_a_stop_during_start_up(loading, redis):
    family = loading.children()
    loading.stop()
    assert "READY=1" not in loading.poll_notifications()
    assert not any(map(is_alive, family))
    assert redis.leftovers() == []


def test_a_reload_during_start_up_waits_its_turn(loading, ledger):
    loading.signal(SIGHUP)
    ledger.open_gate("import")
    loading.await_event("daemon.reloaded")


def test_a_jobs_subprocesses_get_default_signals(daemon, redis, ledger):
    source = """
import multiprocessing
child = multiprocessing.get_context("fork").Process(target=lambda: (record("child"), time.sleep(600)))
child.start()
pass_gate("up"); child.terminate(); child.join()
record("end", [child.exitcode, subprocess.run("kill -TERM $$; sleep 600", shell=True).returncode])
"""
    redis.push("Run", source)
    daemon.start().until(lambda: ledger.entries("child"))
    ledger.open_gate("up")
    assert daemon.until(ledger.values) == [[-signal.SIGTERM] * 2]


def test_the_watchdog_is_pinged(daemon):
    daemon.environment["WATCHDOG_USEC"] = "200000"
    daemon.start().until(lambda: daemon.notifications.count("WATCHDOG=1") > 5)
