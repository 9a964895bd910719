"""A reload takes over only once it has loaded, and never hurts what is running."""

import signal
import subprocess
import sys

import pytest

VERSIONED = """
    import resqd, ledger
    @resqd.job("Which")
    def which(gate=None):
        ledger.record("start", "{0}")
        gate and ledger.pass_gate(gate)
        ledger.record("end", "{0}")
"""


def test_running_jobs_finish_on_the_old_code_and_new_ones_get_the_new(daemon, redis, ledger):
    daemon.write_jobs(VERSIONED.format("old")).configure(default={"concurrency": 2}).start()
    redis.push("Which", "g")
    daemon.until(lambda: ledger.values("start"))
    daemon.write_jobs(VERSIONED.format("new")).reload()
    redis.push("Which")
    daemon.until(lambda: ledger.values() == ["new"])
    ledger.open_gate("g")
    daemon.until(lambda: ledger.values() == ["new", "old"])
    daemon.until(lambda: (len(daemon.workers()), len(daemon.templates()), len(redis.workers())) == (2, 1, 2))
    states = [line for line in daemon.notifications if line in ("READY=1", "RELOADING=1")]
    assert states == ["READY=1", "RELOADING=1", "READY=1"]


@pytest.mark.parametrize("pool", [{"concurrency": 3}, {"concurrency": 1, "threads": 3}], ids=str)
def test_a_pool_never_runs_too_many_jobs_across_reloads(daemon, redis, client, ledger, pool):
    client.enqueue("Gate", "long")
    client.enqueue_many("Note", ([n, 0.02] for n in range(150)))
    daemon.configure(default=pool).start()
    for _ in range(3):
        daemon.reload()
    daemon.until(lambda: redis.stat("processed") == 150)
    assert sorted(ledger.values()) == list(range(150))
    assert ledger.most_at_once() == 3


def test_queues_pools_and_the_log_level_change(daemon, redis, ledger):
    daemon.start().reload(
        pool={"default": None, "mail": {"queues": ["mail"], "concurrency": 2}}, log={"level": "error"}
    )
    daemon.until(lambda: [worker.split(":")[2] for worker in redis.workers()] == ["mail", "mail"])
    redis.push("Note", "default")
    redis.push("Note", "mail", queue="mail")
    daemon.until(ledger.values)
    daemon.stop()
    assert (ledger.values(), daemon.events("job.done")) == (["mail"], [])


BREAKAGES = {
    "toml": (lambda daemon: daemon.file.write_text("[pool"), "not valid TOML"),
    "key": (lambda daemon: daemon.configure(jobs={"timeuot": 1}), "did you mean timeout"),
    "gone": (lambda daemon: daemon.file.unlink(), "cannot read"),
    "garbage": (lambda daemon: daemon.write_jobs("this is not Python"), "myjobs.py"),
    "raises": (lambda daemon: daemon.write_jobs("import resqd\nresqd.job\n1 / 0"), "myjobs.py:3"),
    "exits": (lambda daemon: daemon.write_jobs("import os, resqd\nresqd.job\nos._exit(0)"), "status 0"),
    "empty": (lambda daemon: daemon.write_jobs(""), "no job was found"),
    "hook": (
        lambda daemon: daemon.write_jobs(VERSIONED + "    resqd.on_worker_start(lambda: 1 / 0)"),
        "ZeroDivisionError",
    ),
    "slow": (
        lambda daemon: daemon.write_jobs(VERSIONED + "    ledger.pass_gate('never')").configure(
            daemon={"start_timeout": 1}
        ),
        "start_timeout",
    ),
    "loop": (
        lambda daemon: (daemon.configure(jobs={"virtualenv": "loop"}).folder / "loop").symlink_to("loop"),
        "bin/python is missing",
    ),
    "redis": (lambda daemon: daemon.configure(redis={"namespace": "x"}), "redis.namespace cannot change"),
    "state": (lambda daemon: daemon.configure(daemon={"state_dir": "x"}), "daemon.state_dir cannot change"),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_bad_reload_fails_with_the_reason_and_work_goes_on(daemon, redis, ledger, breakage):
    daemon.write_jobs(VERSIONED.format("old")).start()
    do_break, reason = BREAKAGES[breakage]
    do_break(daemon)
    done = daemon.command("reload", check=False)
    assert done.returncode == 78
    assert reason in done.stderr
    assert reason in daemon.await_event("daemon.reload_failed")[0]["error"]
    daemon.until(lambda: "last reload failed" in daemon.status_line())
    redis.push("Which")
    daemon.until(lambda: ledger.values() == ["old"] and len(daemon.children()) == 2)
    daemon.command("stop")
    assert daemon.wait() == 0


@pytest.mark.parametrize("preload", [True, False])
def test_a_current_link_takes_effect_on_reload_and_only_then(daemon, redis, ledger, preload):
    for release in ("1", "2"):
        daemon.write_jobs(VERSIONED.format(release))
        (daemon.folder / "code").rename(daemon.folder / release)
    (link := daemon.folder / "current").symlink_to("1")
    daemon.configure(jobs={"path": ["current"], "preload": preload}, default={"max_jobs": 1}).start()
    link.unlink()
    link.symlink_to("2")
    redis.push("Which")
    redis.push("Which")
    daemon.until(lambda: len(ledger.values()) == 2)
    daemon.reload()
    redis.push("Which")
    daemon.until(lambda: ledger.values() == ["1", "1", "2"])


def test_the_environment_file_is_reread(daemon, redis, ledger):
    (file := daemon.folder / "env").write_text("A=1\n")
    daemon.configure(jobs={"environment_file": "env", "environment": {"A": "0", "B": 2}}).start()
    source = "record('end', [os.environ.get(name) for name in ('A', 'B', 'NOTIFY_SOCKET')])"
    redis.push("Run", source)
    daemon.until(ledger.values)
    file.write_bytes(b'\xef\xbb\xbf# secrets\r\nexport A = "x y" # why\r\n')
    daemon.reload()
    redis.push("Run", source)
    daemon.until(lambda: ledger.values() == [["1", "2", None], ["x y", "2", None]])


def test_a_stop_during_a_reload(daemon, redis, ledger):
    daemon.write_jobs(VERSIONED).start()
    daemon.write_jobs(VERSIONED + "    ledger.record('importing'); ledger.pass_gate('never')")
    daemon.signal(signal.SIGHUP)
    daemon.until(lambda: ledger.entries("importing"))
    daemon.stop()
    assert redis.leftovers() == []


def test_a_virtualenv_whose_python_cannot_reach_redis_does_not_take_over(daemon, redis, ledger):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", daemon.folder / "venv"], check=True)
    [packages] = daemon.folder.glob("venv/lib/python*/site-packages")
    (packages / "offline.pth").write_text("import socket; socket.getaddrinfo = lambda *_: []")
    daemon.start().configure(jobs={"virtualenv": "venv"})
    for command in ("reload", "check"):
        done = daemon.command(command, check=False)
        assert done.returncode
        assert "virtualenv's Python cannot connect" in done.stderr
    redis.push("Note", 1)
    daemon.until(ledger.values)
