"""Time the commands and the dashboard on a very full Redis. Prints Markdown, and fails on a missed target."""

import json
import sys
import time
from pathlib import Path

from tests.support.web import PASSWORD, Visitor

from . import report
from .daemon import RESQD
from .stage import Setup, staged

QUEUED, QUEUES, FAILURES, RETRIED, DELAYED = 1_000_000, 1_000, 500_000, 40_000, 50_000
QUICK, FULL, BLOCK_MS = 1, 5, 20

COMMANDS = {
    "status": QUICK,
    "queues": QUICK,
    "queues peek big": QUICK,
    "workers": QUICK,
    "failed list": QUICK,
    "delayed": QUICK,
    "failed summary": FULL,
    "failed summary --since 3650d": FULL,
    "failed list --search absent": FULL,
    "queues peek big --search absent": FULL,
}
PAGES = {
    "/": QUICK,
    "/queues": QUICK,
    "/queue?queue=big": QUICK,
    "/running": QUICK,
    "/failed": QUICK,
    "/delayed": QUICK,
    "/metrics": QUICK,
    "/failed/groups": FULL,
    "/failed?search=absent": FULL,
}
CHANGES = {  # With how many each must change.
    "failed retry --error Scattered": (FULL, RETRIED),
    "failed retry --error Outage": (FULL, RETRIED),
    "queues remove big --job Job7": (None, QUEUED // 2 // 20),
    "queues clear big": (None, QUEUED // 2 * 19 // 20),
}


def failure(number):
    """About 600 bytes. One error is spread evenly, which is the worst case, and one is the newest."""
    is_scattered = number * RETRIED % (FAILURES - RETRIED) < RETRIED
    error = (
        "Outage" if number >= FAILURES - RETRIED else "Scattered" if is_scattered else f"Error{number % 7}"
    )
    return {
        "failed_at": time.strftime(
            "%Y/%m/%d %H:%M:%S UTC", time.gmtime(time.time() - (FAILURES - number) / 5)
        ),
        "payload": {"class": f"Job{number % 20}", "args": [number, "2026-12"]},
        "exception": error,
        "error": f"account {number} could not be charged",
        "backtrace": [f"/srv/app/billing/gateway/client.py:{line}:in `charge_card'" for line in range(7)],
        "worker": "app1:4242:billing",
        "queue": f"q{number % 100}",
    }


def fill(redis):
    def push(key, values):
        for start in range(0, len(values), 5000):
            redis.rpush(
                key, *(json.dumps(one, separators=(",", ":")) for one in values[start : start + 5000])
            )

    def jobs(count, **more):
        return [{"class": f"Job{n % 20}", "args": [n], **more} for n in range(count)]

    sizes = {"big": QUEUED // 2} | {f"q{n}": QUEUED // 2 // (QUEUES - 1) + 1 for n in range(QUEUES - 1)}
    for name, size in sizes.items():
        redis.sadd("resque:queues", name)
        push(f"resque:queue:{name}", jobs(size))
    for start in range(0, FAILURES, 5000):
        push("resque:failed", [failure(n) for n in range(start, start + 5000)])
    for second in range(2 * 10**9, 2 * 10**9 + DELAYED // 10):
        redis.zadd("resque:delayed_queue_schedule", {second: second})
        push(f"resque:delayed:{second}", jobs(10, queue="big"))


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


class Trial:
    def __init__(self, stage):
        self.stage, self.lines, self.failed = stage, [], False
        self.file = stage.folder / "resqd.toml"
        (stage.folder / "password").write_text(PASSWORD, encoding="utf-8")
        RESQD.configure(stage)
        with self.file.open("a") as file:
            print('[web]\nlisten = "127.0.0.1:0"\npassword_file = "password"', file=file)
        stage.spawn_worker(*RESQD.workers(stage))
        stage.wait(self._listening, "the dashboard")
        self.visitor = Visitor(f"http://127.0.0.1:{self._listening()[0]['port']}").log_in()
        titles = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in stage.worker_pids()}
        self.web = next(pid for pid, title in titles.items() if title.startswith(b"resqd: web"))
        stage.redis.config_set("slowlog-log-slower-than", 500)
        stage.redis.config_set("slowlog-max-len", 100_000)

    def _listening(self):
        lines = (self.stage.folder / "log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if '"web.listening"' in line]

    def command(self, words, count=None):
        """Returns its peak memory, which the command's own process reports as it exits."""
        spy = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
        expected = int(words == "status")  # Nobody serves these queues, which is unhealthy.
        call = f"try: main()\nexcept SystemExit as end: raise SystemExit((end.code or 0) != {expected})"
        argv = [sys.executable, "-c", f"{spy}\nfrom resqd.cli import main\n{call}", *words.split()]
        printed = self.stage.run([*argv, "--config", self.file])
        assert count is None or f" {count:,} " in printed, printed
        return int(printed.split("VmHWM:")[1].split()[0]) / 1024

    def page(self, path):
        assert self.visitor.get(path).status == 200
        return peak_megabytes(self.web)

    def time(self, title, target, action, *arguments):
        self.stage.redis.slowlog_reset()
        began = time.monotonic()
        megabytes = action(*arguments)
        seconds = time.monotonic() - began
        block = max((entry["duration"] for entry in self.stage.redis.slowlog_get(100_000)), default=0) / 1000
        is_met = seconds <= (target or seconds) and block <= BLOCK_MS
        self.failed |= not is_met
        cells = [f"{seconds:.2f}", str(target or ""), f"{block:.1f}", f"{megabytes:.0f}"]
        self.lines.append([f"`{title}`", *cells, "yes" if is_met else "**no**"])


def main():
    with staged(Setup(log_level="info")) as stage:
        fill(stage.redis)
        trial = Trial(stage)
        for words, target in COMMANDS.items():
            trial.time(f"resqd {words}", target, trial.command, words)
        for path, target in PAGES.items():
            trial.time(f"GET {path}", target, trial.page, path)
        for words, (target, count) in CHANGES.items():
            trial.time(f"resqd {words}", target, trial.command, words, count)
    print(report.table(["Request", "Seconds", "Target", "Longest block, ms", "Peak MB", "Met"], trial.lines))
    print(f"\n{report.conditions(1)}")
    return int(trial.failed)


if __name__ == "__main__":
    sys.exit(main())
