"""Finding, loading and calling job code."""

import glob
import os
import shutil
import subprocess
import sys
from itertools import groupby

import pytest

from tests.support import producers
from tests.support.waiting import tool


def test_every_kind_of_job_answers_to_its_names(daemon, redis, ledger):
    daemon.write_jobs("""
        import resqd
        from ledger import record

        @resqd.job
        def bare(): record("end", "bare")

        @resqd.job("Options")
        def options(a, b=2, *, c=3): record("end", [a, b, c])

        class Static:
            @staticmethod
            def perform(value): record("end", value)

        class Instance:
            def perform(self, *, key): record("end", [type(self).__name__, key])

        def plain(value): record("end", value)
    """)
    daemon.write_jobs("from myjobs import Instance\nclass Heir(Instance): pass", name="heirs")
    daemon.configure(job={"akka://App/user/MyWorker": {"handler": "myjobs:plain"}})
    redis.push("myjobs.bare")
    redis.push("Options", 1, {"c": 9})
    redis.push("Options", {"c": 9})
    redis.push("Static", "short")
    redis.push("myjobs.Static", "dotted")
    redis.push("Heir", {"key": 1})
    redis.push("akka://App/user/MyWorker", "bound")
    daemon.start().until(lambda: redis.stat("processed") == 7)
    assert ledger.values() == ["bare", [1, 2, 9], [{"c": 9}, 2, 3], "short", "dotted", ["Heir", 1], "bound"]


def test_discovery_runs_no_stray_script_and_classes_that_share_a_name_keep_their_dotted_ones(daemon, ledger):
    for name in ("one", "two"):
        daemon.write_jobs("class Spam:\n  def perform(self): pass", name=name)
    daemon.write_jobs("import resqd, ledger\nledger.record('end')\nresqd.Client", name="script")
    daemon.write_jobs("print 'Python 2'", name="ancient")
    listed = daemon.command("check").stdout.split()
    assert {"one.Spam", "two.Spam"} <= set(listed)
    assert "Spam" not in listed
    assert ledger.entries() == []


@pytest.mark.parametrize(
    ("source", "settings", "reason"),
    [
        ("import resqd\nresqd.job('A')(len)\nresqd.job('A')(abs)", {}, "two jobs are named A"),
        ("import resqd\n@resqd.job\ndef lazy(): yield", {}, "generator"),
        ("import resqd\nresqd.job('A', timeout='soon')(len)", {}, "A.timeout: expected a duration"),
        ("import resqd\nresqd.job('A', retrys=1)(len)", {}, "unknown option 'retrys'"),
        ("", {"job": {"A": {"handler": "myjobs:missing"}}}, "handler myjobs:missing of A"),
        ("", {"jobs": {"modules": ["nowhere"]}}, "No module named 'nowhere'"),
        ("", {"jobs": {"path": ["nowhere"]}}, "is not a folder"),
        ("", {"jobs": {"virtualenv": "nowhere"}}, "bin/python is missing"),
    ],
)
def test_bad_code_stops_the_start_with_status_78(daemon, redis, source, settings, reason):
    daemon.write_jobs(source).configure(**settings)
    for command in ("check", "run"):
        done = daemon.command(command, check=False)
        assert done.returncode == 78
        assert reason in done.stderr
    assert "READY=1" not in daemon.poll_notifications()
    assert redis.leftovers() == []


def test_a_file_named_like_a_loaded_module_is_explained(daemon):
    daemon.write_jobs("import resqd\nresqd.job('A')(len)", name="json")
    assert "rename it" in daemon.command("check", check=False).stderr


def test_setup_middleware_and_hooks_run_in_order(daemon, redis, ledger):
    daemon.write_jobs("import ledger\ndef go(): ledger.record('end', 'setup')", name="boot")
    daemon.write_jobs("""
        import resqd
        from ledger import record
        record("end", "import")

        for name in "ab":
            @resqd.middleware
            def wrap(job, call_next, name=name):
                record("end", f"{name} {job.name} {job.args} {job.id} {job.queue} {job.attempt}")
                call_next()
                record("end", f"/{name}")

        resqd.on_worker_start(lambda: record("end", "start"))
        resqd.on_worker_stop(lambda: record("end", "stop"))

        @resqd.job("Job")
        async def job(value): record("end", resqd.current().id)
    """)
    redis.push("Job", 1, id="php-id")
    daemon.configure(jobs={"setup": "boot:go", "modules": ["myjobs"]}).start().await_event("job.done")
    [worker], [template] = daemon.workers(), daemon.templates()
    daemon.stop()
    seen = "Job [1] php-id default 1"
    assert ledger.values() == [
        "setup",
        "import",
        "start",
        f"a {seen}",
        f"b {seen}",
        "php-id",
        "/b",
        "/a",
        "stop",
    ]
    assert [entry["pid"] for entry in ledger.entries()] == [template] * 2 + [worker] * 7


def test_with_a_fork_per_job_the_hooks_run_in_each_jobs_process(daemon, redis, ledger):
    daemon.write_jobs("""
        import resqd
        from ledger import record
        resqd.on_worker_start(lambda: record("end", "start"))
        resqd.on_worker_stop(lambda: record("end", "stop"))
        resqd.job("Job")(lambda: record("end", "job"))
    """)
    redis.push("Job")
    redis.push("Job")
    daemon.configure(default={"max_jobs": 1}).start().until(lambda: redis.stat("processed") == 2)
    by_process = groupby(ledger.entries(), key=lambda entry: entry["pid"])
    runs = [[entry["value"] for entry in entries] for _, entries in by_process]
    assert runs == [["start", "stop"], ["start", "job", "stop"], ["start", "job", "stop"]]


@pytest.mark.parametrize(
    ("leaves_open", "preload", "imports"),
    [
        ("open(os.devnull, 'a')", "auto", 1),
        ("socket.socket()", "auto", 3),
        ("sqlite3.connect(os.environ['LEDGER'] + '/db')", "auto", 3),
        ("threading.Thread(target=threading.Event().wait, daemon=True).start()", "auto", 3),
        ("socket.socket()", True, 1),
        ("None", False, 2),
    ],
)
def test_preload(daemon, redis, ledger, leaves_open, preload, imports):
    daemon.write_jobs(f"""
        import os, socket, sqlite3, threading, ledger, resqd
        kept = {leaves_open}
        ledger.record("import")
        resqd.job("Len")(len)
    """)
    daemon.configure(jobs={"preload": preload}, default={"concurrency": 2}).start()
    assert len(ledger.entries("import")) == imports
    redis.push("Len", "x")
    daemon.await_event("job.done")


def test_a_job_enqueues_to_the_daemons_redis(daemon, redis, ledger):
    daemon.write_jobs("""
        import resqd, ledger
        resqd.configure("unix:///nonexistent")
        @resqd.job("Count")
        def count(n):
            ledger.record("end", n)
            n and count.enqueue(n - 1)
    """)
    redis.push("Count", 3)
    daemon.start().until(lambda: ledger.values() == [3, 2, 1, 0])


def other_python():
    """A supported Python of another minor version."""
    for minor in {11, 12, 13, 14} - {sys.version_info.minor}:
        installed = glob.glob(os.path.expanduser(f"~/.pyenv/versions/3.{minor}.*/bin/python"))
        for python in filter(None, [*installed, shutil.which(f"python3.{minor}")]):
            if subprocess.run([python, "-c", "import venv"], capture_output=True).returncode == 0:
                return python
    create = [tool("micromamba"), "create", "--yes", "--channel", "conda-forge", "python=3.12", "--prefix"]
    return producers.installed("python3.12", lambda folder: [*create, folder / "env"]) / "env/bin/python"


@pytest.mark.parametrize("python", [lambda: sys.executable, other_python], ids=["same", "other"])
def test_a_virtualenv_has_its_own_python_and_packages_and_no_others(daemon, redis, ledger, python):
    subprocess.run([python(), "-m", "venv", "--without-pip", daemon.folder / "venv"], check=True)
    [packages] = daemon.folder.glob("venv/lib/python*/site-packages")
    (packages / "only_here.py").touch()
    daemon.configure(jobs={"virtualenv": "venv"}).start()
    redis.push("Run", "import only_here; record('end', sys.prefix)")
    redis.push("Run", "import click")
    [record] = daemon.until(redis.failures)
    assert ledger.values() == [str(daemon.folder / "venv")]
    assert record["exception"] == "ModuleNotFoundError"
