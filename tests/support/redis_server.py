"""A private redis-server. RESQD_TEST_REDIS names another program, such as valkey-server."""

import itertools
import json
import os
import socket
import subprocess
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.processes import die_with_parent
from tests.support.waiting import tool, until

# Below the kernel's ephemeral range and apart for each process, so that a port stays free during a restart.
_FIRST_PORT = 10_000 + os.getpid() % 100 * 100
_ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 100))


def free_port():
    for port in itertools.islice(_ports, 100):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise RuntimeError("no free port")


def program():
    return tool(os.environ.get("RESQD_TEST_REDIS", "redis-server"))


class RedisServer:
    def __init__(self, folder, *options, config_file=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._argv = [program(), *filter(None, [config_file]), "--port", self.port, "--bind", "127.0.0.1"]
        self._argv += ["--dir", folder, "--logfile", folder / "log", *([] if config_file else ["--save", ""])]
        self._argv += options
        self._environment = dict(os.environ)
        self.client = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0), socket_timeout=20)

    def start(self, *options, wait=True):
        self.process = subprocess.Popen(
            list(map(str, [*self._argv, *options])), env=self._environment, preexec_fn=die_with_parent
        )
        if wait:
            until(self._answers)
        return self

    def with_settable_clock(self):
        """Call this before the start."""
        self.set_clock(0)
        library, source = self.folder / "clock.so", Path(__file__).with_name("clock.c")
        subprocess.run([tool("gcc"), "-w", "-shared", "-fPIC", "-o", library, source], check=True)
        self._environment |= {"LD_PRELOAD": str(library), "CLOCK_FILE": str(self.folder / "clock")}
        return self

    def set_clock(self, seconds_ahead):
        (self.folder / "next clock").write_text(f"{seconds_ahead:+}\n")
        (self.folder / "next clock").rename(self.folder / "clock")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.client.connection_pool.disconnect()

    def _answers(self):
        log = self.folder / "log"
        assert self.process.poll() is None, log.read_text() if log.exists() else "redis-server did not start"
        try:
            return self.client.info("server")["process_id"] == self.process.pid and self.client.ping()
        except (redis.ConnectionError, redis.ResponseError):
            return False

    # Resque's keys, as another program would use them.

    def push(self, name, *args, queue="default", **extra):
        self.push_raw(json.dumps({"class": name, "args": args, **extra}, separators=(",", ":")), queue=queue)

    def push_raw(self, *payloads, queue="default"):
        self.client.sadd("resque:queues", queue)
        self.client.rpush(f"resque:queue:{queue}", *payloads)

    def queued(self, queue="default"):
        return [json.loads(payload) for payload in self.client.lrange(f"resque:queue:{queue}", 0, -1)]

    def failures(self):
        def refuse(constant):
            raise ValueError(constant)

        records = self.client.lrange("resque:failed", 0, -1)
        return [json.loads(record.decode(), parse_constant=refuse) for record in records]

    def failed_payloads(self):
        """As their producers wrote them, without resqd's metadata."""
        payloads = [record["payload"] for record in self.failures()]
        return [{key: one[key] for key in one if not key.startswith("resqd")} for one in payloads]

    def stat(self, name):
        return int(self.client.get(f"resque:stat:{name}") or 0)

    def workers(self):
        return sorted(worker.decode() for worker in self.client.smembers("resque:workers"))

    def keys(self, pattern="*"):
        return sorted(key.decode() for key in self.client.keys(pattern))

    def leftovers(self):
        """The keys of workers and daemons."""
        lasting = ("resque:queue", "resque:failed", "resque:resqd:1:any-unique")
        counts = ("resque:stat:processed", "resque:stat:failed")
        return [key for key in self.keys() if not key.startswith(lasting) and key not in counts]
