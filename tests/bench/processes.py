"""What /proc says about the processes that a benchmark started."""

import os
import signal
from contextlib import suppress
from pathlib import Path

GONE = (FileNotFoundError, ProcessLookupError)


def family(leader):
    """The live processes in the session that `leader` started, and their descendants."""
    parents, members = {}, set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(*GONE):
            state, parent, _, session = stat.read_text().rpartition(")")[2].split()[:4]
            if state != "Z":
                pid = int(stat.parent.name)
                parents[pid] = int(parent)
                if int(session) == leader:
                    members.add(pid)
    while children := {pid for pid, parent in parents.items() if parent in members} - members:
        members |= children
    return members


def kill(process):
    """End a process and its family at once: nothing is measured after this, and polite stops are slow."""
    while pids := family(process.pid):  # again, for those that forked meanwhile
        for pid in pids:
            with suppress(*GONE):
                os.kill(pid, signal.SIGKILL)
    process.wait()


def megabytes(pids):
    """Proportional set size, which counts a page shared after a fork only once."""
    return sum(int(text.split("\nPss:")[1].split()[0]) for text in _read(pids, "smaps_rollup")) / 1024


def cpu_seconds(pids):
    # schedstat counts nanoseconds; the 10 ms ticks in stat are too coarse for an idle process.
    return sum(int(text.split()[0]) for text in _read(pids, "task/*/schedstat")) / 1e9


def _read(pids, pattern):
    for pid in pids:
        for path in Path(f"/proc/{pid}").glob(pattern):
            with suppress(*GONE):
                yield path.read_text()
