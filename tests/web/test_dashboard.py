"""The dashboard's guards, over plain HTTP."""

import pytest

from tests.support.failures import fail, record
from tests.support.redis_server import free_port
from tests.support.web import PASSWORD, Visitor, with_dashboard

PAGES = ["/", "/queues", "/queue?queue=default", "/running", "/failed", "/failed/groups", "/delayed"]
ACTIONS = ["/pause", "/resume", "/cancel", "/queue/remove", "/failed/retry", "/failed/remove", "/delayed/run"]


@pytest.fixture
def visitor(daemon):
    yield Visitor.of(with_dashboard(daemon, free_port()).start())
    assert daemon.events("web.error") == []


def test_pages_need_the_password_and_changes_need_a_posted_token(visitor, redis):
    fail(redis, record())
    assert all(visitor.get(path).url.startswith("/login") for path in PAGES)
    assert visitor.post("/failed/remove?all=1").url == "/login"
    assert visitor.get("/login", {"password": PASSWORD}).status == 403
    assert visitor.post("/login", password=PASSWORD, back="//127.0.0.1:1/").url == "/"

    for path in ACTIONS:
        assert visitor.get(f"{path}?all=1").status == 405
        assert visitor.get(f"{path}?all=1", {"token": "é"}).status == 403
    assert visitor.post("/failed/remove?search=").status == 400
    assert len(redis.failures()) == 1
    assert "Removed 1 failure." in visitor.post("/failed/remove?all=1").text
    assert "default-src 'self'" in visitor.get("/").headers["Content-Security-Policy"]
    visitor.post("/logout")
    assert visitor.get("/").url.startswith("/login")


def test_guessing_is_slowed_down(visitor):
    assert [visitor.post("/login", password="no").status for _ in range(11)] == [401] * 10 + [429]


def test_a_login_outlasts_a_reload_but_not_a_new_password(visitor, daemon):
    visitor.log_in()
    daemon.reload()
    daemon.await_event("web.listening", 2)
    assert visitor.get("/failed").url == "/failed"
    (daemon.folder / "password").write_text("new")
    daemon.reload()
    daemon.await_event("web.listening", 3)
    assert visitor.get("/failed").url.startswith("/login")


def test_pages_bear_odd_records_bad_addresses_and_an_outage(visitor, redis):
    odd = [b"\xff", b"null", record("\ud800", backtrace=7, failed_at="0001-01-01"), record(payload=[])]
    fail(redis, *odd)
    redis.client.sadd("resque:workers", b"\xff", "a:1:[")
    redis.client.set(b"resque:worker:\xff", b"\xfe")
    redis.push_raw(*odd, queue="odd")
    redis.client.sadd("resque:queues", b"\xff", "")
    redis.client.zadd("resque:delayed_queue_schedule", {"far": 1e18})
    redis.client.rpush("resque:delayed:far", *odd)
    visitor.log_in()
    for path in [*PAGES, "/queue?queue=odd", "/failed?page=x&endpoint=%ff", "/failed?page=" + "9" * 30]:
        assert visitor.get(path).status == 200, path
    assert [visitor.get(path).status for path in ("/failed?since=x", "/failure?ref=x", "/stack")] == [
        400,
        404,
        400,
    ]
    assert "Removed 1 " in visitor.post("/failed/remove?job=%ED%A0%80").text
    redis.kill()
    down = visitor.get("/")
    assert (down.status, "Redis cannot be read" in down.text) == (503, True)
