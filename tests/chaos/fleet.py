"""Four daemons on a durable Redis behind a lossy proxy, and the faults that can befall them."""

import os
import random
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from tests.support.daemon import Daemon, Ledger
from tests.support.proxy import Proxy
from tests.support.redis_server import RedisServer

POOLS = [
    {"concurrency": 2},
    {"concurrency": 1, "max_jobs": 5000},
    {"concurrency": 1, "threads": 16, "queues": ["default", "async"], "max_jobs": 20_000},
    {"concurrency": 2, "threads": 100, "queues": ["async"]},
]


class Fleet:
    def __init__(self, folder, seed):
        self._random, losses = random.Random(seed), random.Random(seed)
        self.redis = RedisServer(folder / "redis", "--appendonly", "yes", "--appendfsync", "always").start()
        self.proxy = Proxy(self.redis.port)
        self.proxy.loses_reply = lambda request: b"EVAL" in request and losses.random() < 0.02
        self.ledger, self.lost_hosts, self._lives = Ledger(folder / "ledger"), set(), 0
        self.daemons = [
            Daemon(folder / f"host{n}", self.proxy.url, self.ledger).configure(
                default=pool,
                jobs={"path": [str(Path(__file__).with_name("jobs"))], "retries": 20, "backoff": ["10ms"]},
                daemon={"dead_after": "10s", "poll_interval": "1s", "shutdown_grace": "20ms"},
                log={"level": "warning"},
            )
            for n, pool in enumerate(POOLS)
        ]
        for daemon in self.daemons:
            self._start(daemon)

    def strike(self):
        """One random fault. Returns its name."""
        faults = {
            self.kill_worker: 10,
            self.kill_template: 3,
            self.kill_daemon: 5,
            self.restart_daemon: 2,
            self.reload: 4,
            self.kill_redis: 2,
            self.lose_host: 0.5,
        }
        [fault] = self._random.choices(list(faults), list(faults.values()))
        fault(self._random.choice(self.daemons), self._random.random())
        return fault.__name__.replace("_", " ")

    def kill_worker(self, daemon, which):
        _kill_one(daemon.workers(), which)

    def kill_template(self, daemon, which):
        _kill_one(daemon.templates(), which)

    def kill_daemon(self, daemon, _):
        daemon.kill()
        self._start(daemon)

    def restart_daemon(self, daemon, _):
        daemon.stop()
        self._start(daemon)

    def reload(self, daemon, _):
        daemon.signal(signal.SIGHUP)

    def kill_redis(self, *_):
        self.redis.kill()
        self.redis.start()

    def lose_host(self, daemon, _):
        daemon.kill()
        self.lost_hosts.add(daemon.environment["HOST"])
        shutil.rmtree(daemon.folder / "state")
        self._start(daemon)

    def close(self):
        for daemon in self.daemons:
            daemon.close()
        self.proxy.close()
        self.redis.kill()

    def _start(self, daemon):
        self._lives += 1
        daemon.environment["HOST"] = str(self._lives)
        daemon.environment["LANES"] = str(daemon.settings["pool"]["default"].get("threads", 1))
        daemon.start()


def _kill_one(pids, which):
    with suppress(ProcessLookupError, IndexError):
        os.kill(pids[int(which * len(pids))], signal.SIGKILL)
