"""The operating commands, as someone on call or a script would use them."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.daemon import RESQD
from tests.support.failures import fail, record


def ask(daemon, name, *args, **options):
    return json.loads(daemon.command(name, *args, "--json", **options).stdout)


def on_terminal(daemon, *words, interrupt_at=None):
    ours, theirs = pty.openpty()
    # A suite that was started in the background ignores SIGINT, and would pass that on.
    argv = [
        "env",
        "--default-signal=INT",
        "timeout",
        "--foreground",
        "--signal=KILL",
        "60",
        *RESQD,
        *words,
        "--config",
        daemon.file,
    ]
    environment = daemon.environment | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(argv, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        printed = b""
        with suppress(OSError):  # How a terminal ends.
            while True:
                printed += os.read(ours, 4096)
                if interrupt_at and printed.count(interrupt_at) >= 2:
                    process.send_signal(signal.SIGINT)
                    interrupt_at = None
    os.close(ours)
    return process.returncode, printed.decode()


def test_status_is_healthy_only_while_all_is_well(daemon, redis):
    done = daemon.command("status", check=False)
    assert (done.returncode, "no daemon is running" in done.stdout) == (1, True)
    redis.push("Note", queue="stray")
    unserved = daemon.start().command("status", check=False)
    assert (unserved.returncode, "served by nobody" in unserved.stdout) == (1, True)
    daemon.command("pause", "stray")
    assert daemon.command("status").stdout.startswith("Healthy")

    good = daemon.file.read_text()
    daemon.file.write_text("not TOML")
    daemon.command("reload", check=False)
    found = ask(daemon, "status", check=False)
    assert (found["is_healthy"], found["daemons"][0]["last_reload"]["ok"]) == (False, False)
    daemon.file.write_text(good)
    daemon.command("reload")
    assert ask(daemon, "status")["totals"]["queued"] == 1

    redis.kill()
    daemon.await_event("redis.unavailable")
    done = daemon.command("status", check=False)
    assert (done.returncode, "is waiting for Redis" in done.stdout) == (1, True)
    assert daemon.command("queues", check=False).returncode == 1


def test_status_watch_redraws_until_interrupted(daemon):
    code, printed = on_terminal(daemon, "status", "--watch", interrupt_at=b"Unhealthy")
    assert (code, "Traceback" in printed) == (0, False)


def test_a_stuck_job_is_found_and_cancelled_from_another_host(daemon, new_daemon, redis):
    redis.push("Gate", "never")
    daemon.configure(jobs={"retries": 3}).start()
    elsewhere = new_daemon()
    [job] = daemon.until(lambda: ask(elsewhere, "workers"))
    assert job["id"] in elsewhere.command("workers").stdout
    assert "pass_gate" in elsewhere.command("workers", "--stack", job["id"]).stdout
    assert "which was running" in elsewhere.command("cancel", job["id"]).stdout
    assert [failure["exception"] for failure in redis.failures()] == ["resqd.Cancelled"]
    assert elsewhere.command("cancel", job["id"], check=False).returncode == 1


@pytest.mark.parametrize("queue", [["default"], []])
def test_a_pause_outlasts_a_start_and_ends_with_resume(daemon, redis, ledger, queue):
    assert ask(daemon, "pause", *queue)["changed"]
    redis.push("Note", 1)
    [listed] = ask(daemon.start(), "queues")
    assert (listed["state"], listed["size"]) == ("paused", 1)
    daemon.command("resume", *queue)
    daemon.until(lambda: ledger.values() == [1])


def test_failures_are_summed_up_shown_and_retried(daemon, redis):
    fail(redis, record("Old", failed_at="2001/01/01 00:00:00 UTC"), *(record("A", n) for n in range(3)))
    assert [(group["job"], group["count"]) for group in ask(daemon, "failed summary")] == [
        ("A", 3),
        ("Old", 1),
    ]
    listing = daemon.command("failed", "--limit", 2, "--json")
    assert "--limit 0" in listing.stderr
    assert "app.py:1" in daemon.command("failed show", json.loads(listing.stdout)[1]["ref"]).stdout
    assert (
        "Would retry 3" in daemon.command("failed retry", "--since", "2020-01-01T00:00Z", "--dry-run").stdout
    )
    assert ask(daemon, "failed", "retry", "--job", "A")["count"] == 3
    assert (len(redis.queued()), len(redis.failures())) == (3, 1)


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["failed remove"], 2, "--all"),
        (["failed remove", "--error", ""], 2, "expected some text"),
        (["failed remove", "--since", "soon"], 2, "expected a duration"),
        (["failed remove", "7-abc"], 1, "no failure has the ref 7-abc"),
        (["failed retry", "--all"], 1, "left 1 failure"),
        (["queues clear", "typo"], 1, "no queue is called typo"),
    ],
)
def test_a_change_that_cannot_be_made_says_why(daemon, redis, words, code, cause):
    fail(redis, "junk")
    done = daemon.command(*words, check=False)
    assert (done.returncode, redis.client.llen("resque:failed")) == (code, 1)
    assert cause in done.stderr


def test_queued_and_delayed_jobs_are_listed_and_removed(daemon, redis, client):
    client.enqueue_many("Note", [[1], [2], [3]])
    client.enqueue("Later", delay=600)
    daemon.command("queues remove", "default", ask(daemon, "queues peek", "default")[1]["ref"])
    assert "Later" in daemon.command("delayed").stdout
    daemon.command("delayed run", "--job", "Later")
    assert [job["args"] for job in redis.queued()] == [[1], [3], []]
    assert daemon.command("queues clear", "default").stdout == "Removed 3 jobs.\n"


def test_schedules_show_their_last_and_next_runs(daemon):
    daemon.configure(schedule={"often": {"job": "Note", "every": 0.2}}).start().await_event(
        "schedule.fired", 2
    )
    [schedule] = ask(daemon, "delayed schedules")
    assert schedule["last_run"] < schedule["next_run"]
    assert "every 200ms" in daemon.command("delayed schedules").stdout


@pytest.mark.parametrize("command", ["list", "summary", "show"])
def test_a_terminal_obeys_nothing_in_a_job(daemon, redis, command):
    text = "\x1b]0;x\x07[red]\ud800"
    fail(redis, record(text, text, exception=text, backtrace=[text]))
    code, printed = on_terminal(daemon, "failed", command)
    assert (code, "\x1b]" in printed, "\x07" in printed) == (0, False, False)
    assert "\\x1b]0;x\\x07[red]" in printed


def test_enqueue_reads_json_lines(daemon, redis):
    lines = '\ufeff\r\n["Zoë"]\r\n\r\n{"class":"O","queue":"mail","priority":3.0}\r\n{"delay":"1h"}'
    (file := daemon.folder / "jobs.jsonl").write_bytes(lines.encode())
    assert daemon.command("enqueue", "Note", "--file", file).stdout == "Enqueued 3 jobs.\n"
    assert redis.queued() == [{"class": "Note", "args": ["Zoë"]}]
    assert redis.client.zcard("resque:queue:mail_prioritized") == len(redis.keys("resque:delayed:*")) == 1
    daemon.command(
        "enqueue", "Note", "--queue", "q", "--file", "-", input="".join(f"[{n}]\n" for n in range(2500))
    )
    assert [job["args"][0] for job in redis.queued("q")] == list(range(2500))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{oops", "not valid JSON"),
        (b'[\n  {"class": "A"}\n]', "not valid JSON at column 2: Expecting value; expected one whole job on"),
        (b'[{"class": "A"}, {"class": "B"}]', "expected one whole job on each line"),
        (b'["\xff"]', "not UTF-8"),
        (b"[1]", "no job is named"),
        (b'{"class":"A","args":[NaN]}', "cannot enqueue A"),
        (b'{"class":"A","prio":1}', "unknown key 'prio'"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_enqueued(daemon, redis, line, cause):
    (file := daemon.folder / "jobs.jsonl").write_bytes(b'{"class":"A"}\n' * 1500 + b"\n" + line)
    done = daemon.command("enqueue", "--queue", "q", "--file", file, check=False)
    assert (done.returncode, redis.keys()) == (1, [])
    assert f"line 1502: {cause}" in done.stderr


def test_help_imports_nothing_slow():
    script = "import sys, resqd.cli.app; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"redis", "rich", "structlog", "resqd.admin"} & set(modules)
