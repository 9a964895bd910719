"""Keeps a daemon busy with every kind of ending, and checks that memory, descriptors and keys stay flat."""

import argparse
import os
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import resqd
from tests.support.daemon import Daemon, Ledger
from tests.support.redis_server import RedisServer

# Without reloads or crashes, all but `default` keep their processes for the whole run.
POOLS = {
    "default": {"queues": ["default"], "concurrency": 1, "max_jobs": 3},
    "steady": {"queues": ["steady*"], "concurrency": 1},
    "threaded": {"queues": ["threaded"], "concurrency": 1, "threads": 10},
    "async": {"queues": ["async"], "concurrency": 1, "threads": 200},
}
ALLOWED_GROWTH = {
    "supervisor MB": 2,
    "children MB": 4,
    "descriptors": 4,
    "threads": 1,
    "highest pid of a lasting child": 0,
    "Redis keys": 4,
    "files": 2,
}


def one_round(daemon, redis, client, number):
    """Returns how many runs it makes."""
    client.enqueue_many("Run", [["pass"]] * 2000, queue="steady")
    client.enqueue_many("Run", ([f"print({n})"] for n in range(100)), queue="steady", priority=1, unique=True)
    client.enqueue_many("Fail", [[number]] * 10, queue="steady")
    client.enqueue(f"Unknown{number}", queue="steady")
    client.enqueue("Note", number, 0.03, queue="steady")
    client.enqueue_many("Async", [[number, 0.01]] * 50, queue="threaded")
    client.enqueue_many("Note", [[number, 0.01]] * 50, queue="threaded")
    client.enqueue_many("Fail", [[number]] * 10, queue="threaded")
    client.enqueue_many("Async", [[number, 0.01]] * 500, queue="async")
    client.enqueue_many("Async", [[number, "no number"]] * 10, queue="async")
    client.enqueue_many("Async", [[number, 600]] * 10, queue="async")  # These time out.
    client.enqueue_many("Run", [["pass"]] * 20, delay=0.01)
    client.enqueue("Die", "segfault")
    daemon.command("status", check=False)
    return 2000 + 100 + 2 * 10 + 2 + 1 + 50 + 50 + 2 * 10 + 500 + 2 * 10 + 2 * 10 + 20 + 2


def measure(daemon, redis):
    def megabytes(pid):
        return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024

    supervisor = daemon.process.pid
    titles = ("steady", "threaded", "async", "template default")
    lasting = [pid for title in titles for pid in daemon.children(title)]
    return {
        "supervisor MB": megabytes(supervisor),
        "children MB": sum(map(megabytes, lasting)),
        "descriptors": sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in [supervisor, *lasting]),
        "threads": len(os.listdir(f"/proc/{supervisor}/task")),
        "highest pid of a lasting child": max(lasting),
        "Redis keys": redis.client.dbsize(),
        # A worker's files share a stem, and it has at most one for each lane.
        "files": len({Path(name).stem for _, _, names in os.walk(daemon.folder / "state") for name in names}),
    }


def soak(folder, seconds):
    redis, ledger = RedisServer(folder / "redis").start(), Ledger(folder / "ledger")
    daemon = Daemon(folder / "host", redis.url, ledger).configure(
        pool=POOLS, jobs={"retries": 1, "backoff": "1ms"}, queue={"async": {"timeout": "400ms"}}
    )
    samples, runs, end = [], 0, time.monotonic() + seconds
    try:
        daemon.start(stdout=subprocess.DEVNULL)
        with closing(resqd.Client(redis.url)) as client:
            while time.monotonic() < end:
                runs += one_round(daemon, redis, client, len(samples))
                daemon.until(lambda runs=runs: redis.stat("processed") == runs)
                redis.client.delete("resque:failed")
                samples.append(measure(daemon, redis))
    finally:
        daemon.close()
        redis.kill()
    print(f"{runs:,} runs in {len(samples)} rounds")
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    with TemporaryDirectory(prefix="resqd-soak-") as folder:
        samples = soak(Path(folder), parser.parse_args().seconds)
    fifth, grew = len(samples) // 5, False
    for name, allowed in ALLOWED_GROWTH.items():
        early, late = (
            median(sample[name] for sample in part) for part in (samples[fifth : 2 * fifth], samples[-fifth:])
        )
        grew |= late - early > allowed
        print(f"{name}: {early:.1f} in the second fifth, {late:.1f} in the last")
    return grew


if __name__ == "__main__":
    sys.exit(main())
