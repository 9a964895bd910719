"""The log is whole lines of JSON, whatever jobs and its reader do."""

import json
import os
import subprocess
from datetime import datetime

import pytest

from tests.support.waiting import until


def test_all_that_a_job_says_joins_the_stream_with_its_fields(daemon, redis):
    redis.push("Talk", "hi", id="given")
    [done] = daemon.start().await_event("job.done")
    about_job = [event for event in daemon.events() if event.get("id") == "given"]
    assert {(event["level"], event["event"], event.get("text")) for event in about_job} == {
        ("warning", "logged hi", None),
        ("info", "structured", "hi"),
        ("info", "job.output", "printed hi"),
        ("info", "job.output", "echoed hi"),
        ("info", "job.output", "unfinished"),
        ("info", "job.done", None),
    }
    assert {(event["job"], event["queue"], event["attempt"]) for event in about_job} == {
        ("Talk", "default", 1)
    }
    assert about_job[0]["id_"] == "mine"
    assert done["duration_ms"] > 0
    assert datetime.fromisoformat(done["timestamp"]).utcoffset().total_seconds() == 0


def test_a_long_jobs_subprocess_output_is_logged_while_it_runs(daemon, redis, ledger):
    redis.push("Run", "pass_gate('shown'); os.system('echo early'); pass_gate('never')")
    daemon.start().until(lambda: redis.keys("resque:worker:*default"))
    ledger.open_gate("shown")
    [event] = daemon.await_event("job.output")
    assert (event["job"], event["text"]) == ("Run", "early")


def test_lines_stay_whole_and_short_under_a_flood(daemon, redis):
    source = """
for _ in range(20):
    logging.error("é" * 50_000, extra={str(n): "y" * 300 for n in range(100)})
    structlog.get_logger().info("odd", value=float("nan"), keys={(1, 2): object()})
    print("p" * 20_000)
os.write(1, b"\\xff" * 100_000)
"""
    for _ in range(4):
        redis.push("Run", source)
    daemon.configure(default={"concurrency": 4}).start().await_event("job.done", 4)
    daemon.stop()
    lines = daemon.log.read_bytes().splitlines()
    assert max(map(len, lines)) < 16 * 1024
    assert all({"timestamp", "level", "event"} <= json.loads(line).keys() for line in lines)
    assert len(daemon.events("odd")) == 80
    printed = "".join(event["text"] for event in daemon.events("job.output"))
    assert (printed.count("p"), printed.count("\ufffd")) == (4 * 20 * 20_000, 4 * 100_000)


def test_secrets_stay_out_unless_arguments_are_asked_for(new_daemon, redis):
    redis.client.execute_command("ACL", "SETUSER", "app", "on", ">s3cret", "~*", "&*", "+@all")
    daemon = new_daemon(redis={"url": redis.url.replace("//", "//app:s3cret@")})
    redis.push("Run", "hidden = 'person' + 'al'; 1 / 0")
    daemon.start().await_event("job.failed")
    assert not any(secret in daemon.log.read_text() for secret in ("s3cret", "person"))
    daemon.reload(log={"args": True})
    redis.push("Note", "shown")
    assert daemon.await_event("job.done")[0]["args"] == ["shown"]


def test_the_console_format_gives_a_terminal_nothing_to_obey(daemon, redis):
    redis.push("Fail", "\x1b[2J\x9b\u202e\nforged")
    redis.push("\x1b]0;title\x07")
    daemon.configure(log={"format": "console"}).start().until(lambda: len(redis.failures()) == 2)
    daemon.stop()
    text = daemon.log.read_text()
    assert "job.failed" in text
    assert not any(control in text for control in ("\x1b", "\x9b", "\x07", "\u202e", "\nforged"))


def test_a_job_may_reconfigure_structlog(daemon, redis):
    redis.push("Run", "structlog.reset_defaults(); structlog.get_logger().info('their own')")
    daemon.start().await_event("job.done")
    assert "their own" in daemon.events("job.output")[0]["text"]


def test_logging_that_the_job_code_configured_keeps_its_levels_and_comes_once(daemon, redis):
    daemon.write_jobs("""
        import logging.config, resqd
        logging.config.dictConfig({
            "version": 1,
            "handlers": {"console": {"class": "logging.StreamHandler"}},
            "root": {"handlers": ["console"]},
            "loggers": {"app": {"handlers": ["console"]}},
        })
        resqd.job("Log")(lambda: logging.getLogger("app").error("boom"))
    """)
    redis.push("Log")
    daemon.start().await_event("job.done")
    assert [(event["level"], event["event"]) for event in daemon.events() if "boom" in str(event)] == [
        ("error", "boom")
    ]


def test_the_journal_gets_priorities(daemon, redis):
    daemon.log.touch()
    daemon.environment["JOURNAL_STREAM"] = f"{daemon.log.stat().st_dev}:{daemon.log.stat().st_ino}"
    redis.push("Fail")
    daemon.start().until(redis.failures)
    daemon.stop()
    assert {line[:4] for line in daemon.log.read_text().splitlines()} == {"<6>{", "<3>{"}


def test_a_stalled_reader_stops_neither_jobs_nor_the_watchdog(daemon, redis, client):
    daemon.environment["WATCHDOG_USEC"] = "200000"
    client.enqueue_many("Run", [["print('x' * 3000)"]] * 3000)
    daemon.start(stdout=subprocess.PIPE).until(lambda: redis.stat("processed") == 3000)
    daemon.until(lambda: "dropping log lines" in daemon.status_line())
    assert daemon.notifications.count("WATCHDOG=1") > 10
    dropped = next(
        event for event in map(json.loads, daemon.process.stdout) if event["event"] == "log.dropped"
    )
    assert dropped["lines"] > 1000
    daemon.stop()


def test_a_reader_that_goes_away_is_reported_once(daemon, redis, client):
    reader, writer = os.pipe()
    os.close(reader)
    daemon.start(stdout=writer)
    os.close(writer)
    client.enqueue_many("Note", [[1]] * 100)
    until(lambda: redis.stat("processed") == 100)
    daemon.stop()
    assert daemon.log.read_text().count("cannot write the log") == 1


@pytest.mark.parametrize("when", ["import", "job"])
@pytest.mark.parametrize(
    "set_up",
    [
        "logging.basicConfig(filename=path, level=logging.INFO)",
        "logging.basicConfig(filename=path, level=logging.INFO, force=True)",
        "app.hasHandlers() or (app.addHandler(logging.FileHandler(path)), app.setLevel('INFO'))",
        "logging.basicConfig(stream=setattr(sys, 'stdout', open(path, 'a')) or sys.stdout, level='INFO')",
        "logging.config.dictConfig({'version': 1, 'loggers': {'app': {'handlers': ['f'], 'level': 'INFO'}},"
        " 'handlers': {'f': {'class': 'logging.FileHandler', 'filename': path}}})",
    ],
    ids=["basicConfig", "forced", "guarded", "stdout", "dictConfig"],
)
def test_the_job_codes_own_log_file_is_written(daemon, redis, ledger, set_up, when):
    daemon.write_jobs(f"""
        import logging.config, sys, resqd
        app, path = logging.getLogger("app"), "{ledger.folder}/own.log"
        def set_up(): {set_up}
        {when == "import"} and set_up()

        @resqd.job("Log")
        def job():
            {when == "job"} and set_up()
            app.info("detail")
            app.error("boom")
    """)
    redis.push("Log")
    daemon.configure(log={"level": "warning"}).start().until(lambda: redis.stat("processed"))
    daemon.stop()
    lines = (ledger.folder / "own.log").read_text().split()
    assert [line.split(":")[-1] for line in lines] == ["detail", "boom"]
    assert [(event["event"], event["job"]) for event in daemon.events()] == [("boom", "Log")]


def test_above_info_errors_are_kept_however_they_are_written(daemon, redis, ledger):
    say = "; structlog.get_logger().info('chat'); structlog.get_logger().error('{}')".format
    for source in [
        "print('chat'); print('a', end='', file=sys.stderr)",
        "os.system('echo chat; echo b >&2')",
        "structlog.configure_once(processors=[lambda _, __, event: event['event']])" + say("c"),
        "structlog.configure(logger_factory=structlog.WriteLoggerFactory(sys.stdout))" + say("d"),
        "own = logging.Logger('own'); own.addHandler(type('H', (logging.StreamHandler,), {})(sys.stdout))"
        "; own.info('chat'); own.error('e')",
    ]:
        redis.push("Run", source)
    daemon.configure(log={"level": "error"}).start().until(lambda: redis.stat("processed") == 5)
    daemon.stop()
    assert sorted((event["text"], event["level"]) for event in daemon.events()) == [
        ("a", "warning"),
        ("b", "warning"),
        *((text, "error") for text in "cde"),
    ]


def test_structlog_may_be_given_just_a_file(daemon, redis, ledger):
    factory = f"structlog.PrintLoggerFactory(open('{ledger.folder}/own.log', 'a'))"
    redis.push("Run", f"structlog.configure(logger_factory={factory}); structlog.get_logger().error('boom')")
    daemon.start().await_event("job.done")
    assert "boom" in (ledger.folder / "own.log").read_text()


def test_a_replaced_stdout_is_flushed_with_each_job(daemon, redis):
    redis.push("Run", "import io; sys.stdout = io.TextIOWrapper(sys.stdout.detach()); print('a')", id="first")
    redis.push("Run", "print('b')", id="second")
    events = daemon.start().await_event("job.output", 2)
    assert [(event["id"], event["text"]) for event in events] == [("first", "a"), ("second", "b")]
