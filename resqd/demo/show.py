"""Starts a private Redis, runs the daemon on it, and feeds it the sample jobs."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from resqd import config
from resqd.admin.daemons import ask_local
from resqd.api.client import Client
from resqd.errors import Error, StoreError
from resqd.ipc import control, messages
from resqd.logs import log
from resqd.store import Server
from resqd.supervisor import main
from resqd.system import processes

_RUNS = 10  # The nine jobs of the opening, and one retry.


def run() -> None:
    os.environ.pop("RESQD_REDIS_URL", None)
    is_interactive = sys.stdout.isatty()
    with TemporaryDirectory(prefix="resqd-demo-") as name:
        folder = Path(name)
        file, dashboard = _write_config(folder)
        server = Server(config.load(file).redis)
        with _private_redis(folder, server):
            client = Client.from_server(server)
            _enqueue_opening(client)
            threading.Thread(
                target=_direct, args=[file, client, dashboard, is_interactive], daemon=True
            ).start()
            main.run(partial(config.load, file))


def _write_config(folder: Path) -> tuple[Path, str]:
    """Returns the file, and how to open the dashboard."""
    text = f"""
        redis.url = "unix://{folder}/redis.sock"
        jobs.modules = ["resqd.demo.sample_jobs"]
        pool.default = {{ queues = ["mail", "reports", "billing"], concurrency = 2 }}
        daemon.state_dir = "state"
        log.format = "console"
    """
    dashboard = "install resqd[web] to get one"
    if all(map(find_spec, ["flask", "waitress", "prometheus_client"])):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (folder / "password").write_text(password := secrets.token_hex(6))
        text += f'web = {{ listen = "127.0.0.1:{port}", password_file = "password" }}\n'
        dashboard = f"open http://127.0.0.1:{port}/ and log in with {password}"
    (file := folder / "resqd.toml").write_text(text)
    return file, dashboard


@contextmanager
def _private_redis(folder: Path, server: Server) -> Iterator[None]:
    if not (program := shutil.which("redis-server") or shutil.which("valkey-server")):
        raise Error("the demo needs redis-server; on Debian, run: sudo apt-get install redis-server")
    argv = [
        program,
        "--port",
        "0",
        "--unixsocket",
        f"{folder}/redis.sock",
        "--save",
        "",
        "--dir",
        str(folder),
    ]
    # In its own session, so that Ctrl-C reaches only the daemon, which needs Redis until it has stopped.
    tie = partial(processes.die_with, os.getpid())
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, start_new_session=True, preexec_fn=tie) as redis:
        try:
            while not _answers(server):
                if redis.poll() is not None:
                    raise Error(f"{program} exited with status {redis.returncode}")
                time.sleep(0.02)
            yield
        finally:
            redis.kill()


def _answers(server: Server) -> bool:
    with suppress(StoreError):
        return bool(server.call("PING"))
    return False


def _enqueue_opening(client: Client) -> None:
    client.enqueue_many("Mail::Welcome", [["Ada"], ["Zoë"], ["Linus"]], queue="mail")
    for account, priority in enumerate([-5, 1, 10], 1):
        client.enqueue("Reports::Monthly", account, queue="reports", priority=priority)
    client.enqueue("Reports::Export", queue="reports", priority=-9)
    client.enqueue("Billing::Charge", 7, queue="billing")
    client.enqueue("Webhooks::Deliver", queue="billing")


def _direct(file: Path, client: Client, dashboard: str, is_interactive: bool) -> None:
    """Wait out the opening; then stop the daemon, or keep it a little busy for whoever is watching."""
    with suppress(Error):
        while _runs(file) < _RUNS:
            time.sleep(0.1)
        if not is_interactive:
            control.ask(file, messages.Stop())
            return
        while True:
            commands = f"resqd status --config {file}"
            log.info("demo.ready", dashboard=dashboard, commands=commands, stop="Ctrl-C")
            for name in ("Ada", "Zoë", "Linus"):
                time.sleep(5)
                client.enqueue("Mail::Welcome", name, queue="mail")


def _runs(file: Path) -> int:
    status = ask_local(file)
    return sum(status.pools[0].jobs.values()) if status else 0
