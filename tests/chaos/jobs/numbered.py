"""Jobs that write their number, as they start and as they end, for tests/chaos/audit.py.

Between a job's last line and its completion mark, no other job writes to the same file. So a process with
one lane has one file, and any other has a file for each thread.
"""

import asyncio
import os
import struct
import threading
import time
from functools import cache
from pathlib import Path

import resqd

LANES = int(os.environ["LANES"])


@resqd.on_worker_start
@cache
def process():
    return Path(os.environ["LEDGER"], f"{os.environ['HOST']}-{LANES}-{os.urandom(6).hex()}")


@resqd.on_worker_stop
def stopped():
    process().with_suffix(".stopped").touch()


@cache
def file_of(thread):
    return os.open(process().with_suffix(f".{thread}.runs"), os.O_WRONLY | os.O_CREAT)


def write(entry, started):
    os.write(file_of(threading.get_ident() if LANES > 1 else 0), struct.pack("qq", entry, started))


@resqd.job("Numbered")
def numbered(number, seconds):
    write(-number, started := time.monotonic_ns())
    if seconds:
        time.sleep(seconds)
    write(number, started)


@resqd.job("Awaiting")
async def awaiting(number, seconds):
    write(-number, started := time.monotonic_ns())
    await asyncio.sleep(seconds)
    write(number, started)
