"""Everything one trial runs on: a private Redis, a log, a tally of finished jobs, and the processes."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from array import array
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import redis

from . import install, processes

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
APPS = HERE / "apps"
PATIENCE = 30  # seconds without progress
POLL = 0.005


class TrialError(Exception):
    """A contender could not be measured."""


@dataclass(frozen=True)
class Setup:
    """How one trial runs. A contender chooses the first three; the row imposes the rest on everyone."""

    jobs: int = 0
    processes: int = 2
    threads: int = 1  # jobs at once in each process
    body: str = "noop"
    wait: float = 0  # seconds, in the bodies "nap" and "fetch"
    coroutines: bool = False  # whether resqd's job is an `async def`
    log_level: str = "warning"
    priorities: int = 0
    fresh_process: bool = False

    @property
    def lanes(self):
        return self.processes * self.threads


@contextmanager
def staged(setup):
    with ExitStack() as cleanup:
        yield Stage(setup, cleanup)


class Stage:
    def __init__(self, setup, cleanup):
        self.setup = setup
        self.cleanup = cleanup
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="resqd-bench-")))
        self._log = cleanup.enter_context((self.folder / "log").open("ab"))
        self._tally = cleanup.enter_context(tempfile.NamedTemporaryFile(dir="/dev/shm"))  # noqa: SIM115
        self._started = []
        self._workers = []
        self._http = {}
        self._start_redis()

    def _start_redis(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{port}/0"
        self._socket = self.folder / "redis.sock"
        listen = ["--bind", "127.0.0.1", "--port", port, "--unixsocket", self._socket]
        self.redis_pid = self.spawn(["redis-server", *listen, "--save", "", "--loglevel", "warning"]).pid
        # Redis opens its socket after its port, so this also proves that the port is ours.
        self.wait(self._socket.exists, "Redis to start")
        self.redis = self.cleanup.enter_context(redis.Redis(unix_socket_path=str(self._socket)))

    def move_redis_away(self):
        """Give processes started from now on a URL that is 1 ms away."""
        proxy, port = self._serve("proxy.py", self._socket)
        self.url = f"redis://127.0.0.1:{port}/0"
        return proxy

    def serve_http(self):
        """Give processes started from now on a web server that answers after the setup's wait."""
        install.http_client()
        server, port = self._serve("http_server.py", self.setup.wait)
        self._http = {"BENCH_HTTP_URL": f"http://127.0.0.1:{port}/", "BENCH_HTTP_CLIENT": install.HTTP_CLIENT}
        return server

    def _serve(self, program, argument):
        with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
            command = [sys.executable, HERE / program, listener.fileno(), argument]
            return self.spawn(command, pass_fds=[listener.fileno()]), listener.getsockname()[1]

    def _popen(self, command, environment=None, **options):
        # Almost nothing is inherited: a stray REDIS_URL or CELERY_BROKER_URL would point at a real server.
        environment = {
            **{name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ},
            **{f"BENCH_{name.upper()}": str(value) for name, value in vars(self.setup).items()},
            "BENCH_URL": self.url,
            **self._http,
            "BENCH_TALLY": self._tally.name,
            "PYTHONPATH": f"{APPS}:{CHECKOUT}",
            **(environment or {}),
        }
        return subprocess.Popen(
            [str(word) for word in command],
            env=environment,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stderr=self._log,
            start_new_session=True,
            **options,
        )

    def spawn(self, command, environment=None, **options):
        """Start a process that must live until the trial ends."""
        process = self._popen(command, environment, stdout=self._log, **options)
        self.cleanup.callback(processes.kill, process)
        self._started.append(process)
        return process

    def spawn_worker(self, command, environment=None):
        """Start a process whose memory and CPU count against the contender."""
        self._workers.append(self.spawn(command, environment))

    def run(self, command, environment=None):
        """Run a command to its end, and return what it printed."""
        with self._popen(command, environment, stdout=subprocess.PIPE, text=True) as process:
            try:
                output, _ = process.communicate(timeout=4 * PATIENCE)
            except BaseException:
                processes.kill(process)
                raise
        if process.returncode:
            raise self._error(f"{' '.join(process.args)} failed")
        return output

    def worker_pids(self):
        return {pid for worker in self._workers for pid in processes.family(worker.pid)}

    def wait(self, condition, what, progress=lambda: None):
        seen, since = progress(), time.monotonic()
        while not condition():
            time.sleep(POLL)
            if time.monotonic() - since > PATIENCE:
                if progress() == seen:
                    raise self._error(f"gave up waiting for {what}")
                seen, since = progress(), time.monotonic()
            for process in self._started:
                if process.poll() is not None:
                    raise self._error(f"{' '.join(process.args)} exited")

    def finished(self):
        """The size of the tally, to which a job appends one byte. Looking costs Redis nothing."""
        return os.fstat(self._tally.fileno()).st_size

    def wait_for_jobs(self, count):
        self.wait(lambda: self.finished() >= count, "jobs to finish", self.finished)

    def stamps(self, count=0):
        """The times that `stamp` jobs appended instead of a byte, once there are `count` of them."""
        self.wait_for_jobs(count * array("d").itemsize)
        return array("d", Path(self._tally.name).read_bytes())

    def _error(self, message):
        return TrialError(f"{message}. The log ends:\n{Path(self._log.name).read_text()[-2000:]}")
