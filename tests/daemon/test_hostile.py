"""Jobs, machines and neighbours that do not play along."""

import os
import signal
import socket
from contextlib import chdir

import pytest

from resqd.ipc.control import short_path
from tests.support.processes import is_alive
from tests.support.waiting import lacking, tool

NOBODY = 65534


def test_orphans_are_reaped_and_none_outlives_the_daemon(daemon, redis, ledger):
    source = "record('end', int(subprocess.getoutput('setsid sleep {} >/dev/null 2>&1 & echo $!')))"
    redis.push("Run", source.format(0.1))
    redis.push("Run", source.format(600))
    short, long = daemon.start().until(lambda: len(pids := ledger.values()) == 2 and pids)
    daemon.until(lambda: not os.path.exists(f"/proc/{short}"))
    daemon.stop()
    daemon.until(lambda: not is_alive(long))


@pytest.mark.parametrize(
    "sabotage",
    [
        "resqd.on_worker_start(lambda: is_broken() and os._exit(1))",
        "fork = os.fork; os.fork = lambda: os.kill(2**22 + 1, 0) if is_broken() else fork()",
    ],
    ids=["boot", "fork"],
)
def test_workers_that_cannot_start_are_retried_with_back_off(daemon, redis, ledger, sabotage):
    daemon.write_jobs(f"""
        import os, ledger, resqd
        resqd.job("Len")(len)
        def is_broken(): return ledger.is_open("broken") and not ledger.is_open("mended")
        {sabotage}
    """).start()
    ledger.open_gate("broken")
    os.kill(*daemon.workers(), signal.SIGTERM)
    assert [event["retry_in"] for event in daemon.await_event("pool.failed", 4)[:4]] == [0.1, 0.2, 0.4, 0.8]
    daemon.until(lambda: "workers cannot start" in daemon.status_line())
    ledger.open_gate("mended")
    redis.push("Len", "")
    daemon.await_event("job.done")


def on_small_disk(daemon, then="true"):
    """A prefix that runs the daemon with a 64 KB file system, which only it sees, as its state folder."""
    (state := daemon.folder / "state").mkdir()
    script = f'mount -t tmpfs -o size=64k,mode=700 none "$0" && {then} && exec "$@"'
    return [tool("unshare"), "--map-root-user", "--mount", "sh", "-c", script, state]


def test_a_read_only_state_folder_is_explained(daemon):
    daemon.start(prefix=on_small_disk(daemon, 'mount -o remount,ro "$0"'), wait=False)
    assert daemon.wait() == 1
    assert "daemon.state_dir: Read-only file system" in daemon.log.read_text()


def test_a_state_folder_that_fills_up(daemon, redis, ledger):
    daemon.start(prefix=on_small_disk(daemon))
    redis.push("Run", f"os.system('cat /dev/zero > {daemon.folder}/state/filler')")
    redis.push("Fail")
    redis.push("Note", 1)
    daemon.until(ledger.values)
    assert len(redis.failures()) == 1
    daemon.signal(signal.SIGHUP)
    assert "No space left on device" in daemon.await_event("daemon.reload_failed")[0]["error"]
    redis.push("Note", 2)
    daemon.until(lambda: ledger.values() == [1, 2])


def as_nobody(action):
    if not (pid := os.fork()):
        os.setuid(NOBODY)
        try:
            os._exit(action())
        except (PermissionError, ConnectionError):
            os._exit(13)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def test_another_user_is_refused(daemon):
    if os.getuid():
        lacking("root, to act as another user,")
    daemon.start()
    [path] = daemon.folder.glob("state/control-*")
    host = os.open(daemon.folder, os.O_RDONLY)
    assert as_nobody(lambda: os.open("state", os.O_RDONLY, dir_fd=host)) == 13

    def ask_to_stop():
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(path.name)
            link.sendall(b'{"kind": "stop"}\n')
            return 0 if link.recv(100) else 13

    path.parent.chmod(0o777)  # Even if an operator opens the folder and the socket up.
    path.chmod(0o777)
    with chdir(path.parent):
        assert as_nobody(ask_to_stop) == 13
    os.close(host)
    assert daemon.events("daemon.stopping") == []


def test_garbage_on_the_control_socket_is_ignored(daemon):
    [path] = daemon.start().folder.glob("state/control-*")
    for garbage in (b"\xff\n", b"[]\n", b"{}\n", b'{"kind": "unfinished'):
        with socket.socket(socket.AF_UNIX) as link, short_path(path) as address:
            link.connect(address)
            link.sendall(garbage)
    daemon.command("reload")
