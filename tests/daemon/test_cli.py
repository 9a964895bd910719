"""`run`, `check`, `reload`, `stop`, `enqueue` and `demo`, as typed."""

import os
import stat
import subprocess

import pytest

from tests.support.daemon import RESQD, SAMPLE_JOBS


def test_run_needs_no_config_file(daemon, redis, ledger):
    daemon.environment["RESQD_REDIS_URL"] = redis.url
    checked = subprocess.run(
        [*RESQD, "check", "--path", SAMPLE_JOBS], env=daemon.environment, capture_output=True
    )
    assert (checked.returncode, b"samples:note" in checked.stdout) == (0, True)
    daemon.start("--path", SAMPLE_JOBS, "--queues", "a,b", "--concurrency", "3")
    assert [worker.split(":")[2] for worker in redis.workers()] == ["a,b"] * 3
    redis.push("Note", 1, queue="b")
    daemon.until(ledger.values)
    daemon.stop()


@pytest.mark.parametrize("command", ["run", "check", "enqueue J"])
def test_a_bad_config_is_status_78(daemon, command):
    daemon.file.write_text("[jobs]\ntimeot = 1")
    done = daemon.command(command, check=False)
    assert (done.returncode, done.stderr) == (
        78,
        f"resqd: {daemon.file}: unknown key jobs.timeot; did you mean timeout?\n",
    )


def test_check_lists_jobs_and_schedules_and_warns(daemon, redis):
    redis.client.config_set("maxmemory-policy", "allkeys-lru")
    daemon.configure(schedule={"nightly": {"job": "Nope", "cron": "30 2 * * *", "timezone": "Asia/Tokyo"}})
    report = daemon.configure(queue={"typo": {"timeout": 1}}).command("check").stdout
    for part in ("Note", "samples:note", "allkeys-lru", "the job Nope", "the queue typo", "works"):
        assert part in report
    assert report.count("02:30:00 JST") == 3
    redis.kill()
    assert daemon.command("check", check=False).returncode == 1


def test_enqueue_reads_json_or_else_text(daemon, redis):
    daemon.command("enqueue", "J", "42", "2026-12", '{"a": null}', '"7"', "-1", "NaN", "007", "--queue", "q")
    assert redis.queued("q") == [{"class": "J", "args": [42, "2026-12", {"a": None}, "7", -1, "NaN", "007"]}]
    daemon.command("enqueue", "J", "--queue", "q", "--priority", "-3", "--at", "2033-05-18T05:33:20+02:00")
    daemon.command("enqueue", "J", "--queue", "q", "--in", "10 min")
    assert redis.client.zrange("resque:delayed_queue_schedule", 1, 1) == [b"2000000000"]
    for mistake in (["--at", "2033-05-18"], ["--in", "soon"], ["--priorty", "1"]):
        assert daemon.command("enqueue", "J", "--queue", "q", *mistake, check=False).returncode == 2


def test_enqueue_finds_the_jobs_own_queue(daemon, redis):
    daemon.write_jobs("import resqd\nfor name in 'AB': resqd.job(name, queue='in-code')(len)")
    daemon.configure(job={"B": {"queue": "in-config"}}, default={"queues": ["other"]})
    for name in "ABC":
        daemon.command("enqueue", name)
    daemon.start().write_jobs("broken code(")
    daemon.command("enqueue", "A")
    assert [len(redis.queued(name)) for name in ("in-code", "in-config", "default")] == [2, 1, 1]


@pytest.mark.parametrize("from_systemd", [False, True])
def test_commands_find_the_daemon_from_the_config_file_alone(new_daemon, tmp_path, from_systemd):
    daemon, other = (new_daemon(daemon={"state_dir": None}) for _ in range(2))
    other.environment["XDG_STATE_HOME"] = daemon.environment["XDG_STATE_HOME"]
    if from_systemd:
        daemon.environment["STATE_DIRECTORY"] = str(tmp_path / ("deep" * 40))
    daemon.start().environment.pop("STATE_DIRECTORY", None)
    other.start()
    daemon.command("reload")
    daemon.command("stop")
    assert daemon.wait() == 0
    assert "no daemon is running" in daemon.command("stop", check=False).stderr
    assert other.events("daemon.reloading") == other.events("daemon.stopping") == []


def test_the_pid_file_and_a_second_daemon_in_the_same_state_folder(daemon):
    daemon.configure(daemon={"pid_file": "run/pid"}).start()
    second = daemon.command("run", check=False)
    assert (second.returncode, "already running" in second.stderr) == (1, True)
    assert (daemon.folder / "run/pid").read_text() == f"{daemon.process.pid}\n"
    assert stat.S_IMODE((daemon.folder / "state").stat().st_mode) == 0o700
    daemon.command("stop")
    assert not (daemon.folder / "run/pid").exists()


def test_the_demo_ends_by_itself_without_a_terminal():
    environment = os.environ | {"RESQD_REDIS_URL": "unix:///nonexistent"}
    done = subprocess.run([*RESQD, "demo"], capture_output=True, text=True, timeout=60, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    for part in (
        "job.done",
        "at priority 10",
        "ValueError",
        "job.retrying",
        "resqd.Timeout",
        "daemon.stopped",
    ):
        assert part in done.stdout
