"""Times the promises that name a time: `python -m tests.bench.promises`."""

import math
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import resqd
from tests.support.daemon import Daemon, Ledger
from tests.support.redis_server import RedisServer

TRIES = 20


def start_of(daemon, ledger, value, run=1):
    def times():
        return [entry["at"] for entry in ledger.entries("start") if entry["value"] == value]

    return daemon.until(lambda: times()[run - 1 :])[0]


def behind_a_slow_job(daemon, client, ledger, n):
    calls = [[f"{n}-{position}", 0.2 if position == 200 else 0] for position in range(400)]
    client.enqueue_many("Note", calls)
    time.sleep(0.3)  # Reading the ledger meanwhile would take a core.
    return start_of(daemon, ledger, f"{n}-201") - start_of(daemon, ledger, f"{n}-200")


def after_its_due_second(daemon, client, ledger, n):
    client.enqueue("Note", f"due {n}", at=(due := math.ceil(time.time() + 0.1)))
    time.sleep(due + 0.1 - time.time())
    return start_of(daemon, ledger, f"due {n}") - due


def after_a_restart(daemon, client, ledger, n):
    client.enqueue("Gate", gate := f"gate{n}")
    start_of(daemon, ledger, gate)
    daemon.kill()
    began = time.time()
    daemon.start()
    running_again = start_of(daemon, ledger, gate, run=2)
    ledger.open_gate(gate)
    daemon.until(lambda: gate in ledger.values())
    return running_again - began


MEASURES = {
    "The next job's wait behind a slow one": (behind_a_slow_job, 50),
    "A delayed job's start after its due second": (after_its_due_second, 100),
    "From a restart to the rerun of a killed job": (after_a_restart, 2000),
}


def main():
    print("| Measure | Median, ms | Worst, ms | Promised, ms |\n|---|--:|--:|--:|")
    for name, (measure, promised) in MEASURES.items():
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(TemporaryDirectory()))
            redis, ledger = RedisServer(folder / "redis").start(), Ledger(folder / "ledger")
            cleanup.callback(redis.kill)
            daemon = cleanup.enter_context(closing(Daemon(folder / "host", redis.url, ledger)))
            daemon.configure(default={"concurrency": 2}).start()
            taken = [1000 * measure(daemon, resqd.Client(redis.url), ledger, n) for n in range(TRIES)]
        print(f"| {name} | {median(taken):.0f} | {max(taken):.0f} | {promised} |")


if __name__ == "__main__":
    main()
