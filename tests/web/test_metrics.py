"""/metrics and /healthz, and the web process that serves them."""

import os
import re
import signal
import socket
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.web import Visitor

LISTEN = {"listen": "127.0.0.1:0"}


def scrape(visitor):
    families = text_string_to_metric_families(visitor.get("/metrics").text)
    return {
        (sample.name, *(sample.labels[name] for name in sorted(sample.labels))): sample.value
        for family in families
        for sample in family.samples
    }


def test_counters_outlast_workers_reloads_and_the_web_process(daemon, redis):
    for job in (["Note"], ["Note"], ["Fail"], ["Die", "kill"]):
        redis.push(*job)
    daemon.configure(web=LISTEN).start().until(lambda: len(redis.failures()) == 2)
    Visitor.of(daemon)
    daemon.reload()
    found = scrape(Visitor.of(daemon, 2))
    assert found["resqd_jobs_total", "done", "default"] == found["resqd_jobs_total", "failed", "default"] == 2
    assert found["resqd_job_duration_seconds_bucket", "+Inf", "default"] == 4
    assert found["resqd_worker_restarts_total", "default"] == found["resqd_reloads_total", "ok"] == 1
    assert found[("resqd_failed_jobs",)] == 2
    alerts = (Path(__file__).parents[2] / "docs/alerts.yml").read_text()
    assert set(re.findall(r"\bresqd_\w+", alerts)) <= {key[0] for key in found}


def test_producers_cannot_make_labels_without_end(daemon, redis):
    visitor = Visitor.of(daemon.configure(web=LISTEN).start())
    for queue in ['a"\\', "a\nb", *(f"q{n}" for n in range(700))]:
        redis.push("Note", queue=queue)
    redis.client.sadd("resque:queues", b"\xff")
    sizes = {key[1]: size for key, size in scrape(visitor).items() if key[0] == "resqd_queue_size"}
    assert (len(sizes), sum(sizes.values()), sizes['a"\\'], sizes["default"]) == (502, 702, 1, 0)
    redis.push_raw(*"xyz", queue="newest")
    assert scrape(visitor)["resqd_queue_size", "(other)"] == sizes["(other)"] + 3


def test_both_answer_while_redis_is_down(daemon, redis):
    visitor = Visitor.of(daemon.configure(web=LISTEN).start())
    assert (visitor.get("/healthz").status, scrape(visitor)[("resqd_redis_up",)]) == (200, 1)
    redis.kill()
    daemon.until(lambda: visitor.get("/healthz").status == 503)
    found = scrape(visitor)
    assert (found[("resqd_redis_up",)], found["resqd_workers", "default"]) == (0, 1)
    redis.start()
    daemon.until(lambda: visitor.get("/healthz").status == 200)


def test_without_a_password_nothing_else_is_served(daemon):
    visitor = Visitor.of(daemon.configure(web=LISTEN).start())
    assert {visitor.get(path).status for path in ("/", "/login", "/failed", "/static/style.css")} == {404}


def test_jobs_go_on_whatever_happens_to_the_web_process(daemon, redis, ledger):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon.configure(web={"listen": f"127.0.0.1:{taken.getsockname()[1]}"}).start()
        assert "cannot listen on" in daemon.await_event("web.failed")[0]["error"]
    Visitor.of(daemon)
    [web] = daemon.children("resqd: web")
    assert os.getpriority(os.PRIO_PROCESS, web) > os.getpriority(os.PRIO_PROCESS, daemon.process.pid)
    os.kill(web, signal.SIGSTOP)
    redis.push("Note", 1)
    daemon.until(lambda: ledger.values() == [1])
    os.kill(web, signal.SIGKILL)
    assert Visitor.of(daemon, 2).get("/healthz").status == 200
