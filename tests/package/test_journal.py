"""The log as journald stores it."""


def test_each_event_is_one_entry_with_its_priority(service):
    service.systemctl("start").outcome("nothing")
    failure = service.outcome("boom")
    assert failure["error"] == "first line\nsecond line"
    service.systemctl("reload")
    assert len(service.journal("--priority err").splitlines()) == 1
    assert service.events("job.failed", options="--priority err") == [failure]
    assert service.events("job.done", options="--priority info..info")


def test_a_busy_daemon_loses_no_line(host, service):
    jobs = 100_000  # By default journald keeps 10,000 to 60,000 in 30 s, depending on free disk space.
    service.enqueue_many("nothing", [[]] * jobs)
    service.systemctl("start")
    service.until(lambda: host.run("redis-cli get resque:stat:processed") == str(jobs))
    service.systemctl("stop")
    assert len(service.events("job.done")) == jobs
