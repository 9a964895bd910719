"""How sample jobs tell a test what they did, and wait for it."""

import json
import os
import time
from pathlib import Path


def record(event, value=None, **more):
    line = json.dumps(
        {"event": event, "value": value, "pid": os.getpid(), "at": time.time(), **more}, default=repr
    )
    descriptor = os.open(Path(os.environ["LEDGER"], "ledger"), os.O_WRONLY | os.O_APPEND)
    os.write(descriptor, f"{line}\n".encode())
    os.close(descriptor)


def is_open(gate):
    return Path(os.environ["LEDGER"], f"gate-{gate}").exists()


def pass_gate(gate):
    while not is_open(gate):
        time.sleep(0.005)
