"""What a release stored opens with today's code, and each of its jobs runs once."""

import json
from pathlib import Path

import pytest

from tests.stored import capture, snapshot
from tests.support.daemon import SAMPLE_JOBS

RELEASES = sorted(Path(capture.__file__).parent.glob("*.json"))
FAILED = ["failed", "failed with a priority", "failed, unsent"]
LATER = ["delayed", "delayed with a priority", "delayed and unique"]
LATER += ["retrying", "retrying with a priority", "snoozed"]
AT_ONCE = ["queued", "keyword", "high", "low", "unique", "unique by key", "from Rails", "parked"]
AT_ONCE += ["interrupted", "running", "leased under a limit", "leased to a lost host"]
AT_ONCE += [f"batch {n}" for n in range(12)]


def listed(daemon, command):
    return json.loads(daemon.command(command, "--json").stdout)


@pytest.mark.parametrize("file", RELEASES, ids=lambda file: file.stem)
def test_every_stored_job_runs_once(file, daemon, redis, client, ledger):
    stored = json.loads(file.read_text())
    snapshot.restore(stored, redis.client, daemon.folder / "state")
    ledger.open_gate("upgraded")
    daemon.configure(
        jobs={"path": [str(capture.JOBS), str(SAMPLE_JOBS)], "modules": ["stored_jobs"]},
        default={"queues": ["*"]},
        queue=capture.LIMITS,
        schedule=capture.SCHEDULE,
        daemon={"dead_after": 1},
    )
    assert {one["state"] for one in listed(daemon, "queues")} == {"paused"}

    daemon.start().await_event("daemon.recovered", 2)
    daemon.await_event("schedule.skipped")
    for label in ("unique", "delayed and unique"):
        assert not client.enqueue("Note", label, unique=True)
    assert not client.enqueue("Retry", "retrying", unique=True)
    assert not client.enqueue("Wait", "leased under a limit", unique=True)
    assert ledger.entries() == []

    daemon.command("resume")
    expected = [label for label in AT_ONCE if label not in stored["finished"]]
    daemon.until(lambda: len(ledger.values()) >= len(expected))
    assert sorted(one["args"][0] for one in listed(daemon, "failed")) == FAILED
    daemon.command("failed retry", "--all")
    daemon.command("delayed run", "--all")
    assert daemon.events("schedule.fired") == []
    daemon.reload(schedule=None)
    daemon.command("resume", "ticks")
    expected += [*FAILED, *LATER, "scheduled"]
    daemon.until(lambda: len(ledger.values()) >= len(expected))
    daemon.stop()

    assert sorted(ledger.values()) == sorted(expected)
    runs = {run["value"]: run for run in ledger.entries()}
    assert {label: run["priority"] for label, run in runs.items() if run["priority"]} == {
        "high": 10,
        "low": -1,
        "leased to a lost host": 3,
        "failed with a priority": 4,
        "retrying with a priority": 2,
        "delayed with a priority": 7,
    }
    assert {label for label, run in runs.items() if run["attempt"] == 2} == set(LATER[3:5])
    assert (runs["keyword"]["locale"], runs["from Rails"]["locale"]) == ("de", "fr")
    assert redis.failures() == []
    assert redis.keys("*:unique:*") == redis.keys("*:lease:*") == redis.keys("*:running:*") == []
