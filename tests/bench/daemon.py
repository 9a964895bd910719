"""resqd as a contender, driven only as a user or systemd would drive it."""

import compileall
import json
import socket
import threading
import time

from .contender import Contender
from .stage import APPS, Setup

BEFORE = "resqd before"


class Resqd(Contender):
    modules = ("resqd_app",)

    def producer(self):
        return [self.python, APPS / "produce.py", "resqd_app"]

    def command(self, stage, verb, *words):
        return [self.python, "-m", "resqd", verb, "--config", stage.folder / "resqd.toml", *words]

    def workers(self, stage):
        return [self.command(stage, "run")]

    def configure(self, stage, queues=("default",), modules=None):
        setup = stage.setup
        pool = {"queues": queues, "concurrency": setup.processes, "threads": setup.threads}
        tables = {
            "redis": {"url": stage.url},
            "jobs": {"path": [str(APPS)], "modules": modules or self.modules},
            "pool.default": pool | ({"max_jobs": 1} if setup.fresh_process else {}),
            "daemon": {"state_dir": str(stage.folder / "state")},
            "log": {"level": setup.log_level},
        }
        with (stage.folder / "resqd.toml").open("w") as file:
            for table, settings in tables.items():
                print(f"[{table}]", file=file)
                for key, value in settings.items():
                    print(key, "=", json.dumps(value), file=file)

    def start(self, stage, **config):
        """Returns the seconds until the daemon reported that it was ready."""
        self.configure(stage, **config)
        notices = stage.cleanup.enter_context(Notices(stage.folder / "notify"))
        began = time.monotonic()
        stage.spawn_worker(*self.workers(stage), {"NOTIFY_SOCKET": notices.path, **(self.environment or {})})
        stage.wait(lambda: notices.ready_at, "READY=1")
        return notices.ready_at - began


class WithMiddleware(Resqd):
    modules = (*Resqd.modules, "yield_middleware_app")


class OtherCheckout(Resqd):
    """Another version of resqd, on this one's interpreter and libraries."""

    must_run = False  # It may be too old for a row.

    def __init__(self, checkout):
        super().__init__(BEFORE, {"PYTHONPATH": f"{APPS}:{checkout}"}, **RESQD.tuning)
        self.checkout = checkout

    def install(self):
        compileall.compile_dir(self.checkout / "resqd", quiet=2)  # as `make bench` does for this one
        return f"from {self.checkout}"


class Notices:
    """Listens as systemd would. It keeps reading after READY, since a full socket would block the daemon."""

    def __init__(self, path):
        self.path = str(path)
        self.ready_at = None
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._reader = threading.Thread(target=self._read)

    def __enter__(self):
        self._socket.bind(self.path)
        self._reader.start()
        return self

    def __exit__(self, *_):
        self._socket.shutdown(socket.SHUT_RD)
        self._reader.join()
        self._socket.close()

    def _read(self):
        while notice := self._socket.recv(4096):
            if not self.ready_at and b"READY=1" in notice.splitlines():
                self.ready_at = time.monotonic()


RESQD = Resqd(
    "resqd",
    quiet=Setup(300_000),
    logged=Setup(120_000),
    priority=Setup(120_000),
    distant=Setup(60_000),
    fork=Setup(600),
    bulk=Setup(200_000),
    coroutines=Setup(400_000, 2, 1_000),
    http=Setup(80_000, 2, 1_000),
    crowd=Setup(140_000, 2, 10_000),
    waiting=Setup(60_000, 2, 100),
)
WITH_MIDDLEWARE = WithMiddleware("resqd with middleware", **RESQD.tuning)
