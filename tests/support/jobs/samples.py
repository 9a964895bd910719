"""Jobs that behave and misbehave on request."""

import asyncio
import ctypes
import logging
import os
import signal
import subprocess
import sys
import time

import structlog
from ledger import is_open, pass_gate, record

import resqd


def start(value):
    job = resqd.current()
    record("start", value, id=job.id, queue=job.queue, attempt=job.attempt, priority=job.priority)


@resqd.job("Note")
def note(value=None, seconds=0):
    start(value)
    time.sleep(seconds)
    record("end", value)


@resqd.job("Gate")
def gate(name):
    start(name)
    pass_gate(name)
    record("end", name)


@resqd.job("Fail")
def fail(value=None, until_attempt=None):
    start(value)
    if resqd.current().attempt != until_attempt:
        raise ValueError(f"bad {value}")
    record("end", value)


@resqd.job("Raise")
def raise_(name, *args):
    start(name)
    if not is_open(name):
        raise eval(name)(*args)
    record("end", name)


@resqd.job("Die")
def die(how):
    start(how)
    if how == "sys.exit":
        sys.exit(0)
    elif how == "os._exit":
        os._exit(0)
    elif how == "segfault":
        ctypes.string_at(0)
    elif how == "daemon":
        os.kill(os.getppid(), signal.SIGKILL)
        signal.pause()
    else:
        os.kill(os.getpid(), signal.SIGKILL)


@resqd.job("Stuck", timeout=1.5)
def stuck(how):
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    record("start", how, child=child.pid)
    if how == "native":
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        ctypes.PyDLL(None).sleep(600)  # Holds the GIL.
    while how == "spin":
        pass
    while True:
        try:
            time.sleep(600)
        except BaseException:
            if how != "stubborn":
                raise


@resqd.job("Async")
async def asynchronous(value, seconds=0):
    start(value)
    try:
        await asyncio.sleep(seconds)
    except asyncio.CancelledError:
        record("cancelled", value)
        raise
    record("end", value, loop=id(asyncio.get_running_loop()))


@resqd.job("Talk")
def talk(text):
    logging.getLogger("app").warning("logged %s", text, extra={"id": "mine"})
    structlog.get_logger().info("structured", text=text)
    print(f"printed {text}")
    subprocess.run(["echo", f"echoed {text}"], check=True)
    os.write(2, b"unfinished")


@resqd.job("Run")
def run(source):
    """For one-off misbehaviour."""
    exec(source, globals() | {"__name__": "snippet"})


@resqd.on_failure
def hear(job, error, will_retry):
    record("on_failure", job.name, error=type(error).__name__, will_retry=will_retry)
