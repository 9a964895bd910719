"""The job that every Python contender runs. main.js and sidekiq_app.rb hold the same in their languages."""

import os
import struct
import time

URL = os.environ["BENCH_URL"]
LOG_LEVEL = os.environ["BENCH_LOG_LEVEL"].upper()
PRIORITIES = int(os.environ["BENCH_PRIORITIES"])
NAME = os.environ["BENCH_BODY"]
WAIT = float(os.environ["BENCH_WAIT"])
AT_ONCE = int(os.environ["BENCH_THREADS"])
COROUTINES = os.environ["BENCH_COROUTINES"] == "True"
FRESH_PROCESS = os.environ["BENCH_FRESH_PROCESS"] == "True"
CONNECTIONS = 100  # The size of an asynchronous peer's pool.
TALLY = os.open(os.environ["BENCH_TALLY"], os.O_WRONLY | os.O_APPEND)


def noop(_):
    os.write(TALLY, b".")


def burn(argument):
    # CPU time, so that waiting for a core does not count as work.
    until = time.thread_time() + 0.001
    while time.thread_time() < until:
        pass
    noop(argument)


def nap(argument):
    time.sleep(WAIT)
    noop(argument)


def stamp(since):
    os.write(TALLY, struct.pack("d", time.monotonic() - since))


def tick(_):
    time.sleep(0.001)
    stamp(0)


work = globals().get(NAME)  # Only async_body.py has "fetch".

if __name__ == "__main__":
    while True:
        work(0)
