"""One resqd unit in a container, seen as its administrator sees it."""

import json
from pathlib import Path

from tests.support.waiting import until

JOBS = (Path(__file__).parent / "jobs/probes.py").read_text()


class Service:
    def __init__(self, host, instance=None):
        self.host = host
        self.unit = f"resqd@{instance}" if instance else "resqd"
        self.config = f"/etc/resqd/{instance}.toml" if instance else "/etc/resqd.toml"
        self.home = f"/var/lib/{self.unit.replace('@', '-')}/home"
        self.queue = instance or "main"
        self._since = host.run("journalctl --sync; date +@%s.%6N")

    def configure(self, path="/srv/app", jobs="", concurrency=2):
        """Serve the probe jobs. `jobs` is more TOML for [jobs]."""
        self.host.write(f"{path}/probes.py", JOBS)
        pool = f'queues = ["{self.queue}"]\nconcurrency = {concurrency}'
        self.host.write(self.config, f'[jobs]\npath = ["{path}"]\n{jobs}\n[pool.default]\n{pool}\n')
        return self

    def drop_in(self, *lines):
        self.host.write(
            f"/etc/systemd/system/{self.unit}.service.d/test.conf", "\n".join(["[Service]", *lines])
        )
        self.host.run("systemctl daemon-reload")
        return self

    def systemctl(self, verb):
        done = self.host.attempt(f"systemctl {verb} {self.unit}")
        assert done.returncode == 0, f"{done.stdout}\n{self.describe()}"
        return self

    def fails_to(self, verb):
        return self.host.attempt(f"systemctl {verb} {self.unit}").returncode != 0

    def show(self, name):
        return self.host.run(f"systemctl show --value --property {name} {self.unit}")

    def enqueue(self, job, *args):
        self.enqueue_many(job, [args])

    def enqueue_many(self, job, calls):
        send = "import json, resqd, sys; job, calls, queue = json.load(sys.stdin)\n"
        send += "resqd.Client.from_config(sys.argv[1]).enqueue_many(job, calls, queue=queue)"
        self.host.run(f"python3 -c '{send}' {self.config}", json.dumps([job, list(calls), self.queue]))

    def outcome(self, job, *args):
        """Run one job, and return the event that ends it."""
        earlier = len(self.events("job.done", "job.failed"))
        self.enqueue(job, *args)
        return self.until(lambda: self.events("job.done", "job.failed")[earlier:])[0]

    def ledger(self):
        """What the probes have written, as lists of words."""
        file = self.host.root / self.home.lstrip("/") / "ledger"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def journal(self, options=""):
        command = f"journalctl --quiet --all -u {self.unit} --since {self._since} -o cat {options}"
        return self.host.run(f"journalctl --sync; {command}")

    def events(self, *names, options=""):
        lines = [json.loads(line) for line in self.journal(options).splitlines() if line.startswith("{")]
        return [line for line in lines if line["event"] in names]

    def until(self, condition, timeout=60):
        return until(condition, timeout, self.describe)

    def describe(self):
        return self.host.attempt(f"systemctl status --full --lines 30 {self.unit}").stdout


class Load:
    """Numbered jobs that keep a service busy for as long as the test needs."""

    _JOBS = 3000

    def __init__(self, service):
        self._service = service
        service.enqueue_many("tick", ([number] for number in range(self._JOBS)))
        self.goes_on()

    def goes_on(self):
        done = len(self._service.ledger())
        self._service.until(lambda: len(self._service.ledger()) > done + 5)

    def finish(self):
        """Every job must have run exactly once. Returns the versions of the code that ran them."""
        service = self._service
        assert len(service.ledger()) < self._JOBS, "the load ended too early to prove anything"
        service.host.run(f"touch {service.home}/hurry")
        service.until(lambda: len(service.ledger()) >= self._JOBS)
        service.systemctl("stop")
        assert sorted(int(number) for number, _ in service.ledger()) == list(range(self._JOBS))
        assert service.host.run(f"redis-cli exists resque:queue:{service.queue} resque:failed") == "0"
        return {version for _, version in service.ledger()}
