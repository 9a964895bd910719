"""Install, upgrade, remove and purge."""

from tests.package.service import Load, Service

_UPGRADE = """
rm -rf /tmp/next; dpkg-deb --raw-extract /root/resqd.deb /tmp/next; cd /tmp/next
sed -i 's/^Version: .*/Version: 99/' DEBIAN/control
echo 'VERSION = "99"' > usr/lib/python3/dist-packages/resqd/version.py
dpkg-deb -Znone --build . ../next.deb; apt-get install --yes --no-install-recommends ../next.deb
"""
_TRACES = """
find / -xdev -iname '*resqd*' ! -path /root/resqd.deb
grep -l resqd /etc/passwd /etc/group /etc/shadow /var/lib/dpkg/statoverride /var/lib/dpkg/status || true
systemctl list-units --all --no-legend 'resqd*'
"""


def test_installing_neither_starts_nor_enables(host):
    service = Service(host)
    assert (service.show("ActiveState"), service.show("UnitFileState")) == ("inactive", "disabled")
    assert host.run("systemd-analyze verify --man=no resqd.service resqd@one.service") == ""


def test_the_sample_job_runs_right_after_the_first_start(host):
    service = Service(host).systemctl("start")
    assert host.run("resqd enqueue hello Ada") == "Enqueued hello on resqd-sample."
    assert service.until(lambda: service.events("job.done"))[0]["job"] == "hello"
    assert "Hello, Ada!" in service.journal()
    assert service.events("daemon.ready")[0]["pools"] == {"default": ["resqd-sample"]}
    assert service.journal("--priority warning") == ""


def test_a_user_who_cannot_read_the_config_is_told_which_group_to_join(host):
    assert host.run("stat --format '%a %U:%G' /etc/resqd.toml") == "640 root:resqd"
    service = Service(host).systemctl("start")
    refused = host.attempt("runuser -u nobody resqd enqueue hello")
    assert refused.returncode == 78
    assert "join the group resqd" in refused.stdout
    host.run("runuser -u nobody -g nogroup -G resqd resqd enqueue hello")
    service.until(lambda: service.events("job.done"))


def test_man_pages_and_completion_work(host):
    host.run("apt-get install --yes --no-install-recommends man-db fish zsh")
    # At the usual width, man would leave a cached copy for the purge test to find.
    assert "resqd enqueue [OPTIONS]" in host.run("MANWIDTH=120 man resqd")
    assert "shutdown_grace" in host.run("MANWIDTH=120 man resqd.toml")
    bash = ". /usr/share/bash-completion/completions/resqd; COMP_WORDS=(resqd enq); COMP_CWORD=1\n"
    assert host.run("bash", bash + '_resqd_completion resqd; echo "$COMPREPLY"') == "enqueue"
    assert host.run("fish -c 'complete -C \"resqd enqueue --pri\"'").startswith("--priority")
    zsh = """
        zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'autoload compinit; compinit -D'; zpty -w shell $'resqd enq\\t--help'
        zpty -r shell screen '*Usage: resqd * *'; print -r $screen
    """
    assert "Usage: resqd enqueue" in host.run("TERM=dumb timeout 30 zsh -f", zsh)


def test_an_upgrade_under_load_restarts_what_runs_and_keeps_the_config(host, service):
    running = [service.systemctl("start"), Service(host, "one").configure().systemctl("start")]
    stopped = Service(host, "two").configure().systemctl("enable")
    edited = host.run("cat /etc/resqd.toml")
    loads = [Load(one) for one in running]
    host.run(_UPGRADE)
    for one, load in zip(running, loads, strict=True):
        load.goes_on()
        load.finish()
        assert [event["version"] == "99" for event in one.events("daemon.starting")] == [False, True]
        assert not one.events("job.interrupted")
    assert not stopped.events("daemon.starting")
    assert service.show("UnitFileState") == "disabled"
    assert host.run("cat /etc/resqd.toml") == edited
    assert host.run("stat --format '%a %U:%G' /etc/resqd.toml") == "640 root:resqd"


def test_purging_leaves_nothing_behind(host):
    Service(host).systemctl("enable --now")
    Service(host, "one").configure().systemctl("enable --now")
    assert Service(host, "unconfigured").fails_to("start")
    host.run("resqd check; rm /etc/resqd/one.toml; apt-get purge --yes resqd")
    assert host.run(_TRACES) == ""
    assert host.attempt("pgrep --list-full resqd").stdout == ""


def test_purging_spares_what_the_administrator_made(host):
    host.run("touch /etc/resqd/jobs/mine.py; mkdir /var/lib/resqd-backup; apt-get purge --yes resqd")
    host.run("rm /etc/resqd/jobs/mine.py; rmdir /var/lib/resqd-backup; getent passwd resqd")
