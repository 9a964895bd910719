"""Every setting, declared once: its parser, its default, and its entry in the reference."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from resqd.config import redis_url, values
from resqd.config.declaration import Section, required, section, sections, setting
from resqd.model import units
from resqd.model.queue_names import QueueSelector, base_name, is_glob, matching


@dataclass(frozen=True, kw_only=True)
class Credentials(Section):
    username: str | None = setting(values.text, "The ACL user.", example="resqd")
    password_file: Path | None = setting(
        values.path,
        "A file that holds the password. Read on each connect.",
        example="/etc/resqd/redis-password",
    )
    ca_file: Path | None = setting(
        values.path, "The CA to trust for TLS, beside the system's.", example="/etc/resqd/ca.pem"
    )
    cert_file: Path | None = setting(
        values.path, "The TLS client certificate.", example="/etc/resqd/cert.pem"
    )
    key_file: Path | None = setting(
        values.path, "The client certificate's key.", example="/etc/resqd/key.pem"
    )


@dataclass(frozen=True, kw_only=True)
class Sentinel(Credentials):
    """Find the primary through Sentinel. `url` then gives only the scheme, credentials and database."""

    addresses: tuple[tuple[str, int], ...] = required(
        values.many(values.address), "The Sentinels.", ["10.0.0.1:26379", "10.0.0.2:26379"]
    )
    master: str = required(values.text, "The name under which they monitor the primary.", "mymaster")
    tls: bool = setting(values.boolean, "Reach the Sentinels over TLS. A TLS file here implies it.", False)


@dataclass(frozen=True, kw_only=True)
class Redis(Credentials):
    """The server that holds the queues. Changing this section takes a restart."""

    url: str = setting(
        redis_url.checked,
        "Also `rediss://` and `unix://`. `RESQD_REDIS_URL` overrides it.",
        "redis://127.0.0.1:6379/0",
        secret=True,
    )
    namespace: str = setting(
        values.any_text, 'The prefix of every key, as in `Resque.redis.namespace`. `""` is none.', "resque"
    )
    priority_suffix: str = setting(
        values.text, "What resque-prioritize appends to the name of a priority queue.", "_prioritized"
    )
    sentinel: Sentinel | None = section(Sentinel, optional=True)

    def problem(self) -> str | None:
        if (self.ca_file or self.cert_file or self.key_file) and not self.url.startswith("rediss://"):
            return "TLS files are set, so url must start with rediss://"
        if self.sentinel and self.url.startswith("unix://"):
            return "Sentinel finds a host and a port, so url must start with redis:// or rediss://"
        in_url = redis_url.options(self.url)
        if (self.key_file or "ssl_keyfile" in in_url) and not (self.cert_file or "ssl_certfile" in in_url):
            return "a TLS key is set, so cert_file must name its certificate"
        return None


@dataclass(frozen=True, kw_only=True)
class Code(Section):
    """Where job code lives and how it is loaded."""

    path: tuple[Path, ...] = setting(values.many(values.path), "The module search path.", [], ["/srv/app"])
    modules: tuple[str, ...] | None = setting(
        values.many(values.module_name),
        "The modules to import. Left out: the files directly inside `path` whose source defines a job.",
        example=["myapp.jobs"],
    )
    setup: str | None = setting(
        values.callable_name, "Called before the modules are imported.", example="django:setup"
    )
    virtualenv: Path | None = setting(
        values.path,
        "Jobs run on this environment's Python (3.11 or later) and see its packages.",
        example="/srv/app/.venv",
    )
    environment: dict[str, str] = setting(
        values.environment,
        "Environment variables for jobs.",
        {},
        {"DJANGO_SETTINGS_MODULE": "myapp.settings"},
        secret=True,
    )
    environment_file: Path | None = setting(
        values.path,
        "`NAME=value` lines, reread on reload. They win over `environment`. Quotes, escapes, comments and "
        "`export` work as in python-dotenv, but `$NAME` is never expanded.",
        example="/etc/resqd/env",
    )
    preload: str = setting(
        values.choice("auto", "true", "false"),
        "`true` imports job code once and forks; `false` has each worker import for itself. `auto` preloads "
        "unless importing leaves something that workers cannot share, such as a socket or a thread.",
        "auto",
    )


@dataclass(frozen=True, kw_only=True)
class Policy(Section):
    """How long a job may run, and what follows when it does not succeed."""

    timeout: float = setting(values.timeout, 'How long one run may take. `"none"` switches it off.', "60s")
    retries: int = setting(values.integer(0), "How many times a failed job is run again.", 0)
    backoff: float | tuple[float, ...] = setting(
        values.backoff,
        "The delay before the first retry, which then doubles, with jitter, up to an hour. "
        "Or a list of exact delays, whose last one repeats.",
        "10s",
    )
    retry_on: tuple[str, ...] | None = setting(
        values.many(values.text),
        "Retry only these exceptions and their subclasses. Left out: all.",
        example=["ConnectionError", "resqd.Timeout"],
    )
    on_interrupt: str = setting(
        values.choice("requeue", "fail"),
        "What becomes of a job cut short by a stop or by the death of its daemon: "
        '`"requeue"`, or `"fail"` for jobs that must never run twice.',
        "requeue",
    )


@dataclass(frozen=True, kw_only=True)
class Jobs(Policy, Code):
    """Where job code lives, and the policy that every job starts from."""


@dataclass(frozen=True, kw_only=True)
class Pool(Code):
    """A group of worker processes. Without any, one pool serves the queue `default`."""

    queues: tuple[str, ...] = setting(
        values.queue_patterns,
        "The queues to serve, in strict order. A glob stands for the other queues that match, "
        "alphabetically; `!` excludes.",
        ["default"],
        ["high", "*", "low", "!slow"],
    )
    concurrency: int | None = setting(
        values.integer(1, 1024), "Worker processes. Left out: one for each usable CPU.", example=4
    )
    threads: int = setting(
        values.integer(1, 100_000),
        "Jobs at once in each process. Only plain functions take a thread each.",
        1,
    )
    weights: dict[str, int] = setting(
        values.table(values.integer(1)),
        "Share jobs out by weight instead of in strict order. A queue without a weight has 1.",
        {},
        {"critical": 3, "default": 1},
    )
    max_jobs: int | None = setting(
        values.integer(1), "Replace a process after this many jobs. 1 is Resque's fork per job.", example=1000
    )
    max_memory: int | None = setting(
        units.size,
        "Replace a process, between jobs, once its resident size, preloaded code included, is larger.",
        example="512MB",
    )

    @property
    def processes(self) -> int:
        return self.concurrency or len(os.sched_getaffinity(0))

    def queues_problem(self, priority_suffix: str) -> str | None:
        suffixed = [pattern for pattern in self.queues if pattern.endswith(priority_suffix)]
        if suffixed and all(pattern.startswith("!") for pattern in suffixed):
            return f"{suffixed[0]!r} has no effect, since a queue is served with its prioritized jobs"
        served = QueueSelector(self.queues, priority_suffix).select(self.weights)
        for name in self.weights:
            if is_glob(name) or not _is_one_pattern(name):
                return f"weights takes each queue by its own name, not {name!r}"
            if name not in served and (base := base_name(name, priority_suffix)) in served:
                return f"weights names {name!r}; name {base!r}, which includes its prioritized jobs"
            if name not in served:
                return f"weights names {name!r}, which is not among this pool's queues"
        return None


@dataclass(frozen=True, kw_only=True)
class Queue(Policy):
    """A queue's policy, and limits that hold across all hosts. Both include its prioritized jobs.

    The name may be a glob, as in `[queue."hooks-*"]`: each queue that matches then has these limits to
    itself. Where sections overlap, a key comes from the queue's own section, or else from the last glob.
    """

    max_running: int | None = setting(values.integer(1), "The most jobs that may run at once.", example=3)
    rate: units.Rate | None = setting(
        units.rate, "The most jobs that may start in any span of that length.", example="100/m"
    )


@dataclass(frozen=True, kw_only=True)
class Job(Policy):
    """One job's policy, by its name on the wire. It wins over the job's own code."""

    handler: str | None = setting(
        values.callable_name, "The function or class that runs jobs of this name.", example="reports:monthly"
    )
    queue: str | None = setting(values.text, "Where `resqd enqueue` and schedules put it.", example="reports")


@dataclass(frozen=True, kw_only=True)
class Schedule(Section):
    """A job that is enqueued at set times, once across all hosts."""

    job: str = required(values.text, "The job's name.", "Reports::Monthly")
    description: str | None = setting(values.any_text, "A note on what it is for.", example="Bills customers")
    args: list[Any] = setting(values.json_list, "Its arguments.", [], [42])
    queue: str | None = setting(values.text, "Its queue. Left out: the job's own.", example="reports")
    priority: int | None = setting(values.integer(), "Its priority.", example=10)
    cron: str | None = setting(
        values.cron,
        "When, as in crontab(5): five fields, or a name such as `@daily`. `L` is the last day of the month, "
        "`5L` its last Friday and `fri#2` its second. If both day fields are set, either one is enough, "
        "unless one of them starts with `*`.",
        example="30 2 * * *",
    )
    every: float | None = setting(
        values.span(0.1), "When, as an interval counted from 1970, instead of `cron`.", example="5m"
    )
    timezone: str | None = setting(
        values.timezone, "The zone of `cron`. Left out: UTC.", example="Europe/Berlin"
    )
    overlap: bool = setting(values.boolean, "`false` skips a tick while the last run is unfinished.", True)

    def problem(self) -> str | None:
        if (self.cron is None) == (self.every is None):
            return "give either cron or every"
        if self.every and self.timezone:
            return "timezone applies to cron, not to every"
        return None


@dataclass(frozen=True, kw_only=True)
class Daemon(Section):
    """The supervisor. Changing `state_dir` or `pid_file` takes a restart."""

    shutdown_grace: float | None = setting(
        units.duration,
        "How long a stop waits for running jobs. Left out: each may finish, up to its own timeout.",
        example="30s",
    )
    start_timeout: float = setting(
        values.span(0.1), "How long imports and start hooks may take, and a worker's exit too.", "90s"
    )
    dead_after: float = setting(
        values.span(1), "The silence after which another host recovers this one's jobs.", "60s"
    )
    poll_interval: float = setting(
        values.span(0.01), "The safety poll. Pick-up does not normally wait for it.", "1s"
    )
    state_dir: Path | None = setting(
        values.path,
        "A private folder on a local disk. Left out: systemd's `StateDirectory`, "
        "else a folder for this config file under `~/.local/state/resqd`.",
        example="/var/lib/resqd",
    )
    pid_file: Path | None = setting(values.path, "Where to write the pid.", example="/run/resqd/resqd.pid")


@dataclass(frozen=True, kw_only=True)
class Log(Section):
    """The log, on standard output."""

    level: str = setting(
        values.choice("debug", "info", "warning", "error", "critical", warn="warning"),
        "`debug`, `info`, `warning`, `error` or `critical`. Successes and what jobs print are `info`, but "
        "their standard error is always logged.",
        "info",
    )
    format: str = setting(
        values.choice("auto", "json", "console"),
        "`json`, `console`, or `auto`: console on a terminal.",
        "auto",
    )
    args: bool = setting(values.boolean, "Log job arguments. They often hold personal data.", False)


@dataclass(frozen=True, kw_only=True)
class Web(Section):
    """The dashboard and metrics. Off unless this section is present."""

    listen: tuple[str, int] = setting(values.address, "The address to serve on.", "127.0.0.1:8282")
    password_file: Path | None = setting(
        values.path,
        "The dashboard's password. Left out: only `/metrics` and `/healthz` are served.",
        example="/etc/resqd/web-password",
    )


@dataclass(frozen=True, kw_only=True)
class Config(Section):
    file: Path
    is_from_file: bool = field(default=True, compare=False)  # Else `file` only stands for the defaults.
    table: dict[str, Any] = field(repr=False)  # As read, for handing to child processes.

    redis: Redis = section(Redis)
    jobs: Jobs = section(Jobs)
    pool: dict[str, Pool] = sections(Pool)
    queue: dict[str, Queue] = sections(Queue)
    job: dict[str, Job] = sections(Job)
    schedule: dict[str, Schedule] = sections(Schedule)
    daemon: Daemon = section(Daemon)
    log: Log = section(Log)
    web: Web | None = section(Web, optional=True)

    def problem(self) -> str | None:
        suffix = self.redis.priority_suffix
        for name in self.queue:
            if not _is_one_pattern(name):
                return f'[queue."{name}"]: expected one name or glob, with no comma, "!" or space around it'
            if (base := base_name(name, suffix)) != name:
                return f'[queue."{name}"]: write [queue."{base}"], which includes its prioritized jobs'
        for name in self.job:
            if "*" in name:
                return f'[job."{name}"]: expected the exact name of a job; only [queue.NAME] takes a glob'
        for name, pool in self.pool.items():
            if problem := pool.queues_problem(suffix):
                return f"pool.{name}: {problem}"
        return None

    def code(self, pool: str) -> Code:
        return Code.layered(self.jobs, self.pool[pool])

    def queue_section(self, name: str) -> Queue:
        """All the `[queue.*]` sections that apply to a queue, as one."""
        return Queue.layered(*matching(self.queue, base_name(name, self.redis.priority_suffix)))

    def policy(self, job: str, queue: str, in_code: Policy) -> Policy:
        return Policy.layered(self.jobs, self.queue_section(queue), in_code, self.job.get(job, Policy()))

    def queue_for(self, job: str) -> str | None:
        return self.job[job].queue if job in self.job else None


def _is_one_pattern(name: str) -> bool:
    """False for the lists and exclusions that only a pool's `queues` understands."""
    return bool(name) and name == name.strip() and "," not in name and not name.startswith("!")
