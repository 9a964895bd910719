"""Jobs that leave a release's data in every state. Once the gate "upgraded" is open, they all succeed."""

import os
import signal

from ledger import is_open, pass_gate, record

import resqd


@resqd.job("Note")
def note(label, *, locale=None):
    job = resqd.current()
    record("end", label, attempt=job.attempt, priority=job.priority, locale=locale)


@resqd.job("Fail")
def fail(label):
    if not is_open("upgraded"):
        raise ValueError(label)
    note(label)


@resqd.job("Retry", retries=1, backoff=["1h"])
def retry(label):
    fail(label)


@resqd.job("Snooze")
def snooze(label):
    if not is_open("upgraded"):
        raise resqd.Snooze("1h")
    note(label)


@resqd.job("Wait", timeout=None)
def wait(label):
    record("start", label)
    pass_gate("upgraded")
    note(label)


@resqd.job("KillDaemon")
def kill_daemon(label):
    if not is_open("upgraded"):
        os.kill(os.getppid(), signal.SIGKILL)
        signal.pause()
    note(label)


@resqd.on_failure
def hang(job, error, will_retry):
    """Keeps one failure beside its slot, unknown to Redis."""
    if job.args == ["failed, unsent"]:
        record("start", *job.args)
        pass_gate("upgraded")
