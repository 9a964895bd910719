"""`resqd check`."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click

from resqd import config
from resqd.cli.code_options import Source, code_options
from resqd.cli.common import printable
from resqd.config import Config
from resqd.config.ticks import next_tick
from resqd.errors import Error
from resqd.model.description import JobDescription
from resqd.model.units import format_duration


@click.command()
@code_options
def check(file: Path | None, **options: Any) -> None:
    """Validate the config, import the jobs and list them, and try Redis.

    Exits with 78 if the config or the job code is bad, and with 1 if Redis cannot be used.
    """
    from resqd.supervisor.children.inspection import inspect
    from resqd.supervisor.review import Review

    loaded = Source.of(file, **options).load()
    if loaded.web and loaded.web.password_file:
        config.read_secret(loaded.web.password_file)
    found = {name: inspect(loaded, name) for name in loaded.pool}
    review = Review(loaded, {name: pool.code for name, pool in found.items()})
    if error := review.error():
        raise error
    for name in found:
        twin = next(other for other in found if found[other].code.jobs == found[name].code.jobs)
        _list_pool(loaded, name, found[name].code.jobs, twin)
        for layer in found[name].code.blocking_middleware if twin == name else ():
            _say(f"  Note: {layer} takes call_next, which costs each async job a thread; `yield` does not.")
    _list_schedules(loaded)
    click.echo()
    for warning in [*review.warnings(), *_redis_warnings(loaded)]:
        click.secho(f"Warning: {printable(warning)}", fg="yellow")
    for name, pool in found.items():
        if pool.redis_error:
            raise Error(f"pool {name}: {pool.redis_error}")


def _list_pool(loaded: Config, name: str, jobs: dict[str, JobDescription], twin: str) -> None:
    pool, width = loaded.pool[name], max(map(len, jobs))
    threads = f", threads {pool.threads}" if pool.threads > 1 else ""
    _say(f"Pool {name}: concurrency {pool.processes}{threads}, on {', '.join(pool.queues)}")
    if twin != name:
        _say(f"  the same jobs as pool {twin}")
        return
    for job, about in sorted(jobs.items()):
        _say(f"  {job:{width}}  {about.origin}, queue {loaded.queue_for(job) or about.delivery.queue}")


def _list_schedules(loaded: Config) -> None:
    for name, schedule in loaded.schedule.items():
        when = schedule.cron or f"every {format_duration(schedule.every or 0)}"
        _say(f"\nSchedule {name}: {schedule.job}, {when}")
        tick, zone = time.time(), ZoneInfo(schedule.timezone) if schedule.timezone else UTC
        for _ in range(3):
            tick = next_tick(schedule, tick)
            _say(f"  {datetime.fromtimestamp(tick, zone):%a %F %T %Z}")


def _redis_warnings(loaded: Config) -> list[str]:
    from resqd.store import Server, diagnosis

    server = Server(loaded.redis)
    version, warnings = diagnosis.examine(server, [pool.queues for pool in loaded.pool.values()])
    _say(f"{server.name} works (version {version}).")
    return warnings


def _say(line: str) -> None:
    click.echo(printable(line, keep_lines=True))
