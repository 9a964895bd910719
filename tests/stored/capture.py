"""Captures what a release stores. Run it once for each release, and never change the file that it writes.

unshare --map-root-user --uts sh -c 'hostname app1; python -m tests.stored.capture'
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import resqd
from tests.stored import snapshot
from tests.support.daemon import SAMPLE_JOBS, Daemon, Ledger
from tests.support.redis_server import RedisServer

JOBS = Path(__file__).with_name("jobs")
SCHEDULE = {
    "tick": {"job": "Note", "args": ["scheduled"], "queue": "ticks", "every": "1s", "overlap": False},
}
LIMITS = {"limited": {"max_running": 1, "rate": "100/h"}}


def capture(folder, redis):
    ledger, client = Ledger(folder / "ledger"), resqd.Client(redis.url)
    for source in (JOBS / "stored_jobs.py", SAMPLE_JOBS / "ledger.py"):
        shutil.copy(source, folder)  # So that no backtrace names the checkout.

    def start(name, pool, **settings):
        daemon = Daemon(folder / name, redis.url, ledger)
        jobs = {"path": [str(folder)], "modules": ["stored_jobs"]}
        return daemon.configure(default=pool, jobs=jobs, queue=LIMITS, **settings).start()

    def enqueue_and_await_start(daemon, name, label, **options):
        client.enqueue(name, label, **options)
        daemon.until(lambda: label in ledger.values("start"))

    stopped = start("stopped", {"queues": ["interrupted"]}, daemon={"shutdown_grace": 0})
    enqueue_and_await_start(stopped, "Wait", "interrupted", queue="interrupted", unique=True)
    stopped.stop()

    lost = start("lost", {"queues": ["lost"]}, daemon={"dead_after": 1})
    enqueue_and_await_start(lost, "Wait", "leased to a lost host", queue="lost", priority=3)

    killed = start("killed", {"queues": ["default", "limited"], "concurrency": 3}, schedule=SCHEDULE)
    killed.command("pause", "ticks")
    killed.await_event("schedule.skipped")
    client.enqueue("Fail", "failed")
    client.enqueue("Fail", "failed with a priority", priority=4)
    client.enqueue("Retry", "retrying", unique=True)
    client.enqueue("Retry", "retrying with a priority", priority=2)
    client.enqueue("Snooze", "snoozed")
    killed.until(lambda: redis.client.zcard("resque:resqd:1:waiting") == 3 and len(redis.failures()) == 2)

    client.enqueue("Note", "parked", queue="blocked", at=1)
    killed.until(lambda: redis.client.exists("resque:queue:blocked"))
    redis.client.set("resque:queue:blocked", "a key of the wrong type")
    client.enqueue("Note", "parked", queue="blocked", at=1)
    killed.await_event("redis.jobs_parked")

    enqueue_and_await_start(killed, "Wait", "leased under a limit", queue="limited", unique=True)
    enqueue_and_await_start(killed, "Fail", "failed, unsent")
    # One batch in which some jobs are done, one is running and some have not started.
    calls = [{"class": "Note", "args": [f"batch {n}"]} for n in range(12)]
    calls.insert(8, {"class": "KillDaemon", "args": ["running"]})
    redis.push_raw(*map(json.dumps, calls))
    killed.wait()
    lost.command("pause")
    lost.kill()
    redis.client.delete("resque:queue:blocked")

    client.enqueue("Note", "queued", queue="other")
    client.enqueue("Note", "keyword", {"locale": "de"}, queue="other")
    client.enqueue("Note", "high", queue="other", priority=10)
    client.enqueue("Note", "low", queue="other", priority=-1)
    client.enqueue("Note", "unique", queue="other", unique=True)
    client.enqueue("Note", "unique by key", queue="other", unique="key")
    client.enqueue("Note", "delayed", delay="1h")
    client.enqueue("Note", "delayed with a priority", delay="1h", priority=7)
    client.enqueue("Note", "delayed and unique", delay="1h", unique=True)
    client.enqueue_active_job("Note", "from Rails", keywords={"locale": "fr"}, queue="other")
    return snapshot.take(redis.client, killed.folder / "state") | {"finished": ledger.values()}


def main():
    with TemporaryDirectory(prefix="resqd-") as name:
        redis = RedisServer(Path(name, "redis")).start()
        try:
            stored = capture(Path(name), redis)
        finally:
            redis.kill()
    Path(__file__).with_name(f"{resqd.__version__}.json").write_text(json.dumps(stored, indent=1) + "\n")


if __name__ == "__main__":
    main()
