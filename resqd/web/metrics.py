"""/metrics and /healthz. Both answer while Redis is down, and neither repeats a job's or an error's text."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from flask import Flask, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from resqd.admin import Admin, DaemonStatus, Queue, Totals
from resqd.model.queue_names import QueueSelector
from resqd.model.status import BUCKETS

_MOST_QUEUES = 500  # That get a label, besides those that a pool names. Producers can make any number.
_OTHERS = "(other)"


def install(app: Flask, admin: Admin) -> None:
    registry = CollectorRegistry()
    registry.register(_Collector(admin))

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz")
    def healthz() -> Response:
        trouble = _trouble(admin.local_daemon())
        return Response(f"{trouble or 'ok'}\n", 503 if trouble else 200, mimetype="text/plain")


def _trouble(daemon: DaemonStatus | None) -> str | None:
    """What keeps this host from running jobs. A pause is meant, and a failed reload stops nothing."""
    if daemon is None:
        return "the daemon is not answering"
    if daemon.redis_error:
        return "Redis is unavailable"
    if any(pool.error for pool in daemon.pools):
        return "workers cannot start"
    return daemon.state if daemon.state in ("starting", "stopping") else None


class _Collector(Collector):
    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self._labelled: set[str] = set()  # A queue keeps its label, so that series do not come and go.

    def collect(self) -> Iterator[Metric]:
        daemon = self._admin.local_daemon()
        # A Redis that hangs would make the scrape time out, and lose the rest with it.
        status = None if daemon and daemon.redis_error else self._admin.status()
        yield GaugeMetricFamily("resqd_up", "Whether the daemon answers.", bool(daemon))
        yield GaugeMetricFamily(
            "resqd_redis_up", "Whether Redis can be used.", bool(status and status.totals)
        )
        if daemon:
            yield from _of_daemon(daemon)
        if status and status.totals:
            yield from _of_totals(status.totals)
            yield from self._of_queues(status.queues, daemon)

    def _of_queues(self, queues: list[Queue], daemon: DaemonStatus | None) -> Iterator[Metric]:
        named = {
            name for pool in (daemon.pools if daemon else ()) for name in QueueSelector(pool.queues).named
        }
        labelled: dict[str, list[Queue]] = {}
        for queue in queues:
            if len(self._labelled) < _MOST_QUEUES and queue.name.isprintable() and len(queue.name) <= 200:
                self._labelled.add(queue.name)
            has_label = queue.name in named or queue.name in self._labelled
            labelled.setdefault(queue.name if has_label else _OTHERS, []).append(queue)
        for name, doc, state in (
            ("queue_size", "Jobs in the queue.", None),
            ("queue_paused_jobs", "Those of them that wait for a pause to end.", "paused"),
            ("queue_unserved_jobs", "Those of them that no worker serves.", "unserved"),
        ):
            sizes = {
                label: sum(queue.size for queue in group if state in (None, queue.state))
                for label, group in labelled.items()
            }
            yield _family(GaugeMetricFamily, name, doc, "queue", sizes)


def _of_totals(totals: Totals) -> Iterator[Metric]:
    yield GaugeMetricFamily("resqd_failed_jobs", "Records in the failed list.", totals.failed)
    yield GaugeMetricFamily("resqd_delayed_jobs", "Delayed jobs and waiting retries.", totals.delayed)


def _of_daemon(daemon: DaemonStatus) -> Iterator[Metric]:
    is_current = not daemon.last_reload or daemon.last_reload.ok
    yield _family(GaugeMetricFamily, "info", "The daemon's version.", "version", {daemon.version: 1})
    yield GaugeMetricFamily("resqd_start_time_seconds", "When the daemon started.", daemon.started_at)
    yield GaugeMetricFamily("resqd_last_reload_successful", "0 while it runs old code.", is_current)
    yield _family(CounterMetricFamily, "reloads", "Reloads, by result.", "result", daemon.reloads)
    for kind, name, doc, attribute in (
        (GaugeMetricFamily, "workers", "Jobs that the pool may run at once.", "capacity"),
        (GaugeMetricFamily, "workers_busy", "Jobs that it is running.", "busy"),
        (GaugeMetricFamily, "worker_processes", "Its processes that are ready.", "processes"),
        (CounterMetricFamily, "worker_restarts", "Its processes replaced, apart from reloads.", "restarts"),
    ):
        yield _family(kind, name, doc, "pool", {pool.name: getattr(pool, attribute) for pool in daemon.pools})

    jobs = CounterMetricFamily("resqd_jobs", "Runs, by outcome.", labels=["pool", "outcome"])
    durations = HistogramMetricFamily("resqd_job_duration_seconds", "How long runs took.", labels=["pool"])
    bounds = list(map(floatToGoString, BUCKETS))
    for pool in daemon.pools:
        for outcome, count in pool.jobs.items():
            jobs.add_metric([pool.name, outcome], count)
        buckets = list(zip(bounds, accumulate(pool.duration_counts), strict=True))
        durations.add_metric([pool.name], buckets, pool.duration_sum)
    yield from (jobs, durations)


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    doc: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(f"resqd_{name}", doc, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
