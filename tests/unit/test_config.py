"""Reading the config file: as people type it, and with their mistakes."""

import math
import os

import pytest

from resqd import ConfigError, config
from resqd.model import units
from resqd.model.queue_names import QueueSelector


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delenv("RESQD_REDIS_URL", raising=False)

    def load(content):
        (file := tmp_path / "resqd.toml").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return config.load(file)

    return load


def test_defaults(load):
    loaded = load("")
    assert (loaded.redis.url, loaded.redis.namespace) == ("redis://127.0.0.1:6379/0", "resque")
    assert (loaded.jobs.timeout, loaded.jobs.retries, loaded.daemon.shutdown_grace) == (60, 0, None)
    assert loaded.pool["default"].queues == ("default",)
    assert loaded.pool["default"].processes == len(os.sched_getaffinity(0))
    assert loaded.web is None
    assert load("[web]").web.listen == ("127.0.0.1", 8282)


def test_a_file_as_people_save_and_type_it(load, tmp_path):
    loaded = load(
        '\ufeff[jobs]\r\npath = "app"\r\ntimeout = "10 min"\r\nretries = "3"\r\npreload = "False"\r\n'
        '[log]\r\nlevel = "INFO"\r\n[pool.a]\r\nqueues = "x, y"\r\nmax_memory = "512 MB"\r\n'
        '[schedule.s]\r\njob = "J"\r\ncron = "@daily"\r\ntimezone = "europe/berlin"'
    )
    assert (loaded.jobs.path, loaded.jobs.timeout, loaded.jobs.retries) == ((tmp_path / "app",), 600, 3)
    assert (loaded.jobs.preload, loaded.log.level) == ("false", "info")
    assert (loaded.pool["a"].queues, loaded.pool["a"].max_memory) == (("x", "y"), 512 * 2**20)
    assert loaded.schedule["s"].timezone == "Europe/Berlin"


def test_a_pool_overrides_the_code_keys(load, tmp_path):
    loaded = load('jobs = {path = ["a"], setup = "x:y", timeout = "none"}\npool.p.path = ["/b"]\npool.q = {}')
    assert (loaded.code("p").path[0].as_posix(), loaded.code("p").setup) == ("/b", "x:y")
    assert loaded.code("q").path == (tmp_path / "a",)
    assert loaded.jobs.timeout == math.inf


def test_queue_sections_are_layered_with_the_exact_name_last(load):
    loaded = load(
        "jobs.timeout = 7\nqueue.hooks-a.max_running = 1\nqueue.'*' = {max_running = 9, retries = 2}\n"
        "queue.'hooks-*' = {max_running = 3, rate = '5/s'}\nqueue.'x[1]'.max_running = 4"
    )
    names = ["hooks-a", "hooks-a_prioritized", "hooks-b", "Hooks-b", "x[1]"]
    assert [loaded.queue_section(name).max_running for name in names] == [1, 1, 3, 9, 4]
    assert (loaded.queue_section("hooks-a").rate, loaded.queue_section("other").rate) == ((5, 1), None)
    policy = loaded.policy("Job", "hooks-a", config.settings.Policy())
    assert (policy.timeout, policy.retries) == (7, 2)


def test_a_schedule_may_have_a_description(load):
    assert load("schedule.a = {job = 'J', every = 1, description = 'Why'}").schedule["a"].description == "Why"


def test_the_environment_overrides_the_url(load, monkeypatch):
    monkeypatch.setenv("RESQD_REDIS_URL", "unix:///run/other.sock")
    assert load('redis.url = "redis://127.0.0.1"').redis.url == "unix:///run/other.sock"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[jobs]\n\ntimeout = 10s", "line 3"),
        ("[jobs]\ntimeout = “10s”", "line 2"),
        (b"\n# caf\xe9", "line 2 is not UTF-8"),
        ("[jobs]".encode("utf-16"), "save the file as UTF-8"),
        ("jobs.timout = 1", "unknown key jobs.timout; did you mean timeout?"),
        ("[pools.a]", "unknown key pools; did you mean pool?"),
        ("jobs.queues = ['a']", "it belongs in [pool.NAME]"),
        ("[pool]\nqueues = ['a']", "written [pool.NAME]"),
        ("[[pool]]", "written [pool.NAME]"),
        ("jobs = 1", "written [jobs]"),
        (
            "jobs.timeout = 'soon'",
            'jobs.timeout: expected a duration: seconds as a number, or text such as "90s"',
        ),
        ("jobs.timeout = 0", 'or "none"'),
        ("jobs.timeout = '1,5s'", 'not "1,5s"'),
        ("jobs.retries = true", "jobs.retries: expected a whole number"),
        ("pool.a.concurrency = 0", "1 to 1024"),
        ("pool.a.max_memory = 512", "expected a size with its unit"),
        ("pool.a.queues = ['!a']", "at least one queue"),
        ("pool.a = {queues = ['a'], weights = {b = 1}}", "weights names 'b'"),
        ("pool.a = {queues = ['*'], weights = {'b-*' = 1}}", "by its own name, not 'b-*'"),
        ("pool.a = {queues = ['*'], weights = {'b,c' = 1}}", "by its own name"),
        ("pool.a = {queues = ['*'], weights = {b_prioritized = 1}}", "name 'b', which includes"),
        ("queue.a_prioritized.retries = 1", 'write [queue."a"]'),
        ("redis.priority_suffix = '_p'\nqueue.'*_p'.retries = 1", 'write [queue."*"]'),
        ("queue.'!a'.retries = 1", "one name or glob"),
        ("queue.'a,b'.retries = 1", "one name or glob"),
        ("queue.'a '.retries = 1", "one name or glob"),
        ("job.'A::B'.handler = 'a.b'", 'job."A::B".handler: expected "module:function"'),
        ("pool.a.queues = ['*', '!a_prioritized']", "'!a_prioritized' has no effect"),
        ("job.'A::*'.retries = 1", "exact name"),
        ("schedule.a = {job = 'J', every = '1M'}", 'schedule.a.every: "M" is ambiguous'),
        ("jobs.backoff = ['1m', '1 M 2d']", "ambiguous"),
        ("queue.a.rate = '100/M'", "ambiguous"),
        ("queue.a.rate = '100 per 2M'", "ambiguous"),
        ("redis.url = 'rediss://:hunter2@host?ssl_cert_reqs=never'", "ssl_cert_reqs: expected one of none"),
        ("redis.url = 'redis://host?ssl_cert_reqs=none'", "must start with rediss://"),
        ("redis.url = 'rediss://host?ssl_cert_req=none'", "ssl_cert_req is not supported"),
        ("redis.url = 'rediss://host?ssl_check_hostname=maybe'", "ssl_check_hostname: expected"),
        ("redis.url = 'rediss://host?ssl_min_version=9'", "TLSv1_2"),
        ("redis.url = 'rediss://host?ssl_ciphers=hunter2'", "ssl_ciphers: expected"),
        ("redis.url = 'rediss://host?ssl_ca_data=hunter2'", "PEM"),
        ("redis.url = 'rediss://host?ssl_keyfile=key.pem'", "must name its certificate"),
        ("redis.url = 'redis://host?db=one'", "db: expected a whole number"),
        ("redis.url = 'redis://host?db=1&db=2'", "db is given twice"),
        ("redis.url = 'redis://host?socket_timeout=0'", "socket_timeout: expected"),
        ("redis.url = 'redis://host?client_name=a+b'", "without spaces"),
        ("redis.url = 'redis://${HOST}:6379'", "expected redis://"),
        ("redis.url = 'redis://a..b'", "expected redis://"),
        ("redis.url = 'unix://run/redis.sock'", "unix:///path"),
        (
            "redis = {url = 'unix:///s', sentinel = {addresses = 'a:1', master = 'm'}}",
            "Sentinel finds a host",
        ),
        ("queue.a.rate = '100'", "expected a rate"),
        ("schedule.a.cron = '* * * * *'", "schedule.a.job is missing"),
        ("schedule.a.job = 'J'", "either cron or every"),
        ("schedule.a = {job = 'J', cron = '0 0 31 2 *'}", "five cron fields"),
        ("schedule.a = {job = 'J', every = 1, args = [2027-01-02]}", "put dates in quotes"),
        ("schedule.a = {job = 'J', cron = '@daily', timezone = 'Mars'}", "expected a time zone"),
        ("redis.url = 'redis://:hunter2@host/one'", "redis.url: expected redis://"),
        ("redis.url = 'redis://:hunter2#@host'", "percent-encode"),
        ("redis.url = 'redis://:#hunter2@host'", "percent-encode"),
        ("redis.url = 'redis://:1?hunter2@host'", "percent-encode"),
        ("redis.url = 'redis://host?decode_responses=true'", "no query options"),
        (f"pool.a.max_memory = '{'9' * 400}MB'", "expected a size"),
        ('jobs.path = ["C:\\Users"]', "single quotes"),
        ("jobs.timeout = “10s”", "straight ones"),
        ("log.args = True", "lower case"),
        ("jobs.timeout = 10s", "text needs quotes"),
        ("[job.A::B]", '[job."A::B"]'),
        ("[job.mail.send]\nretries = 1", '[job."mail.send"]'),
        ("redis.ca_file = 'ca.pem'", "rediss://"),
    ],
)
def test_a_mistake_names_the_file_the_place_and_what_was_expected(load, tmp_path, content, message):
    with pytest.raises(ConfigError) as caught:
        load(content)
    assert str(caught.value).startswith(str(tmp_path / "resqd.toml"))
    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("250ms", 0.25), ("1h30m", 5400), ("1 h 30 min", 5400), ("1.5 Hours", 5400), ("90", 90), ("2 MIN", 120)],
)
def test_durations(text, seconds):
    assert units.duration(text) == seconds == units.duration(units.format_duration(seconds))


def test_rates():
    assert [units.rate(text) for text in ("100/m", "5 / 10s", "2 per hour")] == [
        (100, 60),
        (5, 10),
        (2, 3600),
    ]


@pytest.mark.parametrize(
    ("patterns", "chosen"),
    [
        (["z", "*", "a"], ["z", "b", "c", "a"]),
        (["*", "!c"], ["a", "b"]),
        (["*_p", "a"], ["c_p", "a"]),
        (["?", "![ab]"], ["c"]),
    ],
)
def test_queue_patterns(patterns, chosen):
    assert QueueSelector(patterns, "_p").select(["c_p", "b", "a"]) == chosen
