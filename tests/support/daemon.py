"""A real `resqd run`, with its config, log, notifications and the ledger that the sample jobs write."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

from tests.support import processes
from tests.support.waiting import until

SAMPLE_JOBS = Path(__file__).with_name("jobs")
RESQD = [sys.executable, "-m", "resqd"]


def to_toml(table, prefix=""):
    """Nested dicts as dotted keys. None leaves a key out."""
    lines = []
    for key, value in table.items():
        name = f"{prefix}{json.dumps(key)}"
        if isinstance(value, dict) and value:
            lines.append(to_toml(value, f"{name}."))
        elif value is not None:
            lines.append(f"{name} = {json.dumps(value)}\n")
    return "".join(lines)


def merge(base, changes):
    merged = dict(base)
    for key, value in changes.items():
        is_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if is_nested else value
    return merged


class Ledger:
    """What the sample jobs did, in order, and the gates at which they wait. Daemons may share one."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self._file = folder, folder / "ledger"
        self._file.touch()

    def entries(self, event="end"):
        lines = self._file.read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if event in (None, entry["event"])]

    def values(self, event="end"):
        return [entry["value"] for entry in self.entries(event)]

    def open_gate(self, name):
        (self.folder / f"gate-{name}").touch()

    def most_at_once(self):
        running = most = 0
        for entry in self.entries(None):
            running += {"start": 1, "end": -1}.get(entry["event"], 0)
            most = max(most, running)
        return most


class Daemon:
    def __init__(self, folder, redis_url, ledger):
        folder.mkdir(exist_ok=True)
        self.folder, self.file, self.log = folder, folder / "resqd.toml", folder / "log"
        self.process, self.notifications = None, []
        self.settings = {
            "redis": {"url": redis_url},
            "jobs": {"path": [str(SAMPLE_JOBS)]},
            "pool": {"default": {"queues": ["default"], "concurrency": 1}},
            # No safety poll in a test's lifetime, so that a lost wake-up fails it.
            "daemon": {"state_dir": "state", "poll_interval": "1h"},
        }
        self._notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notify.bind(f"\0resqd-test-{os.urandom(8).hex()}")
        self._notify.setblocking(False)
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("RESQD_")
        }
        self.environment |= {"LEDGER": str(ledger.folder), "XDG_STATE_HOME": str(folder / "home")}
        self.environment["NOTIFY_SOCKET"] = "@" + self._notify.getsockname()[1:].decode()
        self.configure()

    def configure(self, default=None, **sections):
        """Change the config file. `default` is short for the pool of that name."""
        self.settings = merge(
            merge(self.settings, {"pool": {"default": default}} if default else {}), sections
        )
        self.file.write_text(to_toml(self.settings))
        return self

    def write_jobs(self, source, name="myjobs"):
        """Job code of a test's own. It may import `record` and the like from the sample `ledger` module."""
        (code := self.folder / "code").mkdir(exist_ok=True)
        (code / f"{name}.py").write_text(textwrap.dedent(source))
        (code / "ledger.py").write_text((SAMPLE_JOBS / "ledger.py").read_text())
        return self.configure(jobs={"path": ["code"]})

    def start(self, *options, wait=True, prefix=(), stdout=None):
        self.poll_notifications().clear()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*prefix, *RESQD, "run", *(options or ["--config", self.file])],
                stdout=stdout or log,
                stderr=log,
                stdin=subprocess.DEVNULL,
                env=self.environment,
                preexec_fn=processes.die_with_parent,
            )
        if wait:
            self.until(lambda: "READY=1" in self.poll_notifications() or self.process.poll() is not None)
            assert self.process.poll() is None, self.log.read_text()
        return self

    def command(self, name, *args, check=True, **options):
        """Run another `resqd` command on the same config file."""
        argv = [*RESQD, *name.split(), "--config", self.file, *map(str, args)]
        done = subprocess.run(
            argv, capture_output=True, text=True, env=self.environment, timeout=60, **options
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def reload(self, **changes):
        return self.configure(**changes).command("reload")

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self):
        self.until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.log.read_text()

    def kill(self):
        """Kill the supervisor, and wait until its children have followed."""
        if self.process and self.process.poll() is None:
            family = self.children()
            self.process.kill()
            self.process.wait()
            until(lambda: not any(map(processes.is_alive, family)))

    def close(self):
        self.kill()
        self._notify.close()

    def children(self, kind=""):
        return [pid for pid in processes.children(self.process.pid) if kind in processes.title(pid)]

    def workers(self):
        return self.children("resqd: worker")

    def templates(self):
        return self.children("resqd: template")

    def poll_notifications(self):
        with suppress(BlockingIOError):
            while True:
                self.notifications += self._notify.recv(4096).decode("ascii").split("\n")
        return self.notifications

    def status_line(self):
        return next(
            (line[7:] for line in reversed(self.poll_notifications()) if line.startswith("STATUS=")), ""
        )

    def events(self, name=None):
        lines = self.log.read_bytes().split(b"\n")[:-1]
        found = [json.loads(line) for line in lines if line.startswith(b"{")]
        return [event for event in found if name in (None, event["event"])]

    def until(self, condition, timeout=30.0):
        """As `until`, but a failure shows the log."""

        def polled():
            self.poll_notifications()
            return condition()

        return until(
            polled, timeout, lambda: f"{getattr(condition, '__code__', '')}\n{self.log.read_text()[-6000:]}"
        )

    def await_event(self, name, count=1):
        return self.until(lambda: len(found := self.events(name)) >= count and found)
