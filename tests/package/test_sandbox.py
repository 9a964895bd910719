"""What the sandbox allows and refuses, and the drop-ins of docs/deploying.md."""

import re

from tests.package.service import Service


def test_systemd_rates_the_exposure_at_3_or_better(host):
    for unit in ("resqd.service", "resqd@one.service"):
        report = host.run(f"systemd-analyze security {unit}")
        assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 3.0, report


def test_ordinary_jobs_work_from_the_usual_folders(service):
    for path in ("/srv/app", "/opt/app", "/home/deploy/app"):
        ending = service.configure(path).systemctl("reload-or-restart").outcome("ordinary")
        assert ending["event"] == "job.done", ending


def test_a_refused_write_names_the_remedy_which_works(host):
    host.run("install -d -o resqd /srv/uploads")
    for service in (Service(host), Service(host, "one")):
        error = service.configure().systemctl("start").outcome("write", "/srv/uploads/file")["error"]
        assert f"ReadWritePaths= in `systemctl edit {service.unit}`" in error
        service.drop_in("ReadWritePaths=/srv/uploads").systemctl("restart")
        assert service.outcome("write", "/srv/uploads/file")["event"] == "job.done"


def test_another_user_takes_one_line(host, service):
    host.run("id deploy || useradd deploy")
    service.configure("/home/deploy/app").systemctl("start").outcome("identify")
    host.run("chown -R deploy: /home/deploy; chmod 700 /home/deploy")
    service.drop_in("User=deploy").systemctl("restart").systemctl("reload").outcome("identify")
    assert [user for user, *_ in service.ledger()] == ["resqd", "deploy"]


def test_a_device_is_hidden_until_the_gpu_drop_in(host, service):
    # A second /dev/null stands in for the card.
    host.run("rm -f /dev/card; mknod -m 660 /dev/card c 1 3; chgrp video /dev/card")
    assert service.systemctl("start").outcome("write", "/dev/card")["event"] == "job.failed"
    service.drop_in("PrivateDevices=no", "SupplementaryGroups=video").systemctl("restart")
    assert service.outcome("write", "/dev/card")["event"] == "job.done"


def test_the_web_process_works_on_the_recommended_libraries(host, service):
    host.run("dpkg --remove resqd; apt-get install --yes --install-recommends /root/resqd.deb")
    host.run("echo '[web]' >> /etc/resqd.toml; python3 -c 'import hiredis'")
    service.systemctl("start").until(lambda: service.events("web.listening"))
    fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8282/metrics').read().decode())"
    assert "resqd_" in host.run("python3", fetch)
    assert service.outcome("nothing")["event"] == "job.done"
