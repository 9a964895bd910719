"""Start, reload, stop and restart through systemctl."""

import re
import time

from tests.package.service import JOBS, Load, Service


def test_a_reload_under_load_loses_and_repeats_nothing(host, service):
    pid, load = service.systemctl("start").show("MainPID"), Load(service)
    service.configure(concurrency=3)
    host.write("/srv/app/probes.py", JOBS.replace('"v1"', '"version2"'))
    service.systemctl("reload")
    assert service.events("daemon.reloaded")
    service.until(lambda: re.match(r"[1-3] of 3 workers busy, [1-9].* jobs/s", service.show("StatusText")))
    assert service.show("MainPID") == pid
    assert load.finish() == {"v1", "version2"}


def test_broken_toml_and_broken_code_fail_the_reload_while_work_goes_on(host, service):
    pid, load = service.systemctl("start").show("MainPID"), Load(service)
    for file, text, reason in [
        ("/etc/resqd.toml", "[jobs", "not valid TOML"),
        ("/srv/app/probes.py", JOBS + "import absent", "No module named 'absent'"),
    ]:
        host.write(file, text)
        assert service.fails_to("reload")
        assert reason in service.journal("--priority err")
        assert reason in service.show("StatusText")
        assert service.show("ActiveState") == "active"
        load.goes_on()
        service.configure().systemctl("reload")
        assert "failed" not in service.show("StatusText")
    assert service.show("MainPID") == pid
    load.finish()


def test_slow_imports_outlast_the_units_timeouts(host, service):
    host.write("/srv/app/probes.py", JOBS + "time.sleep(3)")
    service.drop_in("TimeoutStartSec=2s", "WatchdogSec=2s").systemctl("start").systemctl("reload")
    assert service.show("NRestarts") == "0"


def test_a_bad_config_fails_the_start_with_its_reason_and_is_not_retried(host, service):
    host.write("/etc/resqd.toml", "[jobs]\ntimeuot = 5")
    assert service.fails_to("start")
    assert (service.show("SubState"), service.show("ExecMainStatus")) == ("failed", "78")
    assert "did you mean timeout?" in service.journal("--priority err")
    service.configure().systemctl("start")


def test_a_stop_waits_for_a_job_longer_than_its_timeout(host, service):
    service.drop_in("TimeoutStopSec=1s").systemctl("start").enqueue("hold")
    service.until(service.ledger)
    service.systemctl("stop --no-block")
    # Beyond the 15 s of any one extension, too.
    outlasted = time.monotonic() + 17
    service.until(lambda: service.show("StatusText").startswith("Draining: waiting for hold"))
    service.until(lambda: service.show("ActiveState") != "deactivating" or time.monotonic() > outlasted)
    host.run(f"touch {service.home}/release")
    service.until(lambda: service.show("ActiveState") != "deactivating")
    assert service.ledger() == [["started"], ["finished"]]
    assert service.show("Result") == "success"


def test_the_watchdog_restarts_a_frozen_supervisor_and_its_job_is_recovered(host, service):
    service.drop_in("WatchdogSec=2s").systemctl("start").enqueue("hold")
    service.until(service.ledger)
    host.run(f"kill -STOP {service.show('MainPID')}")
    service.until(lambda: len(service.ledger()) == 2)
    host.run(f"touch {service.home}/release")
    service.until(lambda: service.events("job.done"))
    assert service.ledger() == [["started"], ["started"], ["finished"]]
    assert "Watchdog timeout" in service.journal()
    assert service.show("NRestarts") == "1"


def test_it_starts_before_redis_is_up(host, service):
    host.run("systemctl stop redis-server")
    service.systemctl("start")
    assert service.show("StatusText").startswith("Waiting for Redis")
    host.run("systemctl start redis-server")
    assert service.outcome("nothing")["event"] == "job.done"
    service.until(lambda: "workers busy" in service.show("StatusText"))
    assert service.show("NRestarts") == "0"


def test_instances_run_side_by_side(host, service):
    one, two = (Service(host, name).configure().systemctl("start") for name in ("one", "shop-eu"))
    service.systemctl("start")
    one.systemctl("reload")
    host.run(f"resqd reload --config {one.config}")
    assert [len(each.events("daemon.reloaded")) for each in (one, two, service)] == [2, 0, 0]
    for number, each in enumerate((one, two, service)):
        each.outcome("tick", number)
        assert each.ledger() == [[str(number), "v1"]]
        each.systemctl("stop")


def test_flipping_a_current_link_takes_effect_on_reload(host, service):
    host.run("apt-get install --yes --no-install-recommends python3-venv")
    for release in ("a", "b"):
        host.write(f"/srv/{release}/probes.py", JOBS.replace('"v1"', f'"{release}"'))
        host.run(f"python3 -m venv --without-pip /srv/{release}/.venv")
    host.run("ln -s a /srv/current")
    service.configure(jobs='virtualenv = "/srv/current/.venv"')
    host.run("sed -i s,/srv/app,/srv/current, /etc/resqd.toml")
    service.systemctl("start")
    host.run("ln -sfn b /srv/current")
    service.outcome("identify")
    service.systemctl("reload").outcome("identify")
    assert service.ledger() == [["resqd", "/srv/a/.venv", "a"], ["resqd", "/srv/b/.venv", "b"]]


def test_it_runs_as_pid_1_of_a_container(host, service):
    log = host.root / "srv/log"
    host.run("cd /srv; unshare --pid --fork --mount-proc resqd run >log 2>&1 & echo $! >/srv/unshare.pid")
    try:
        service.enqueue("hold")
        service.until((host.root / "srv/ledger").exists)
    finally:
        host.run("kill -TERM $(pgrep --parent $(cat /srv/unshare.pid)); touch /srv/release")
    service.until(lambda: "daemon.stopped" in log.read_text())
    assert re.search(r'"daemon":"[^"]*:1-', log.read_text())
    assert host.run("cat /srv/ledger; rm -r /root/.local/state/resqd").split() == ["started", "finished"]
