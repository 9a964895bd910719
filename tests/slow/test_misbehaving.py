"""Jobs that fork, close descriptors and the like. Each case needs a daemon of its own."""

import json

import pytest


@pytest.mark.parametrize(
    "source",
    [
        "os.fork()",
        "os.fork() or 1 / 0",
        "os.fork() or time.sleep(600)",
        "os.closerange(3, 1024)",
        "os.closerange(0, 64); sys.kept = [open(os.devnull, 'w') for _ in range(20)]",
        "sys.stdout.close(); os.chdir('/'); os.environ.pop('PATH')",
        "os.system('yes | head -c 100000')",
        "__import__('threading').Thread(target=time.sleep, args=[600]).start()",
    ],
)
@pytest.mark.parametrize("max_jobs", [None, 1])
def test_a_misbehaving_job_harms_no_other_job_nor_the_log(daemon, redis, ledger, source, max_jobs):
    daemon.configure(default={"max_jobs": max_jobs}, daemon={"start_timeout": "4s"})
    calls = [{"class": "Note", "args": [n]} for n in range(60)]
    calls.insert(30, {"class": "Run", "args": [source]})
    redis.push_raw(*map(json.dumps, calls))
    daemon.start().until(lambda: redis.stat("processed") == 61)
    daemon.stop()
    assert (ledger.values(), redis.failures(), redis.leftovers()) == (list(range(60)), [], [])
    assert [event["job"] for event in daemon.events("job.done")].count("Note") == 60
    assert all(map(json.loads, daemon.log.read_text().splitlines()))
