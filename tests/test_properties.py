"""Properties of the parsers, over generated input."""

import json
import time
from dataclasses import fields
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resqd import ConfigError, InvalidPayload, config
from resqd.api.arguments import CallShape
from resqd.config import Config, read_section
from resqd.config.settings import Redis
from resqd.model.delivery import Delivery
from resqd.store import Server
from resqd.wire.metadata import Interruption, Metadata, split_stamp
from resqd.wire.payload import compact, decode
from resqd.wire.plugin_locks import lock_names
from resqd.wire.records import Failure, failure_record, original_bytes

seeded = settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))

TRICKY = [
    "class",
    "args",
    "resqd",
    "id",
    "v",
    "mark",
    ',"resqd":{}',
    "{{uuid}:a}",
    "A{{priority}:1}",
    "1m",
    "*",
]
TEXT = st.text(max_size=8) | st.sampled_from(TRICKY)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
DOCUMENTS = st.fixed_dictionaries(
    {"class": TEXT}, optional={"args": JSON, "id": JSON, "resqd": JSON, "enqueue_timestamp": JSON}
).map(compact)
DAMAGED = st.builds(
    lambda good, at, junk: good[:at] + junk + good[at + 1 :],
    DOCUMENTS,
    st.integers(0, 40),
    st.binary(max_size=2),
)


@seeded
@given(st.binary() | DOCUMENTS | DAMAGED)
def test_any_bytes_give_a_job_or_one_clear_error_and_a_valid_record(payload):
    try:
        job = decode(payload, "q", "id")
        lock_names(payload, "q")
    except InvalidPayload:
        job = None
    record = json.loads(failure_record(payload, Failure("E", "", []), "w", "q").decode())
    if (kept := original_bytes(record["payload"])) is None:
        assert decode(compact(record["payload"]), "q", "id").args == job.args
    else:
        assert kept == payload


@seeded
@given(st.lists(JSON, max_size=3), st.none() | st.integers(-(2**40), 2**40), st.integers(1, 99), TEXT)
def test_a_job_survives_encoding_and_stamping(args, priority, attempt, reason):
    [payload] = Delivery(priority=priority).payloads("Name", [args])
    stamp = Metadata("id", attempt, 1, Interruption("crashed", reason, [reason]))
    stamped = stamp.apply(Metadata("earlier").apply(payload))
    job = decode(stamped, "q", "")
    assert (job.name, job.args, job.priority, job.id, job.metadata) == ("Name", args, priority, "id", stamp)
    assert split_stamp(stamped)[0] == split_stamp(payload)[0] == payload


FUNCTIONS = [
    lambda a, b=1, *, c=2: (a, b, c),
    lambda a=0, **more: (a, more),
    lambda *rest, c=2: (rest, c),
    lambda a, /, b=1, *rest, c=2, **more: (a, b, rest, c, more),
]
VALUES = st.integers(0, 2) | st.dictionaries(st.sampled_from("abcd"), st.integers(0, 2), max_size=2)


@seeded
@given(
    st.sampled_from(FUNCTIONS), st.lists(VALUES, max_size=4), st.dictionaries(st.sampled_from("abcd"), VALUES)
)
def test_a_call_that_is_accepted_arrives_as_it_was_made(function, args, kwargs):
    shape = CallShape.of(function)
    try:
        packed = shape.pack(args, kwargs)
    except TypeError:
        return
    arrived, keywords = shape.unpack(list(packed))
    assert function(*arrived, **keywords) == function(*args, **kwargs)


def tables(kind):
    """Valid keys, with values of any kind."""
    parts = {}
    for item in fields(kind):
        if inner := item.metadata.get("section"):
            parts[item.name] = tables(inner) | JSON
        elif inner := item.metadata.get("sections"):
            parts[item.name] = st.dictionaries(TEXT, tables(inner), max_size=1) | JSON
        elif setting := item.metadata.get("setting"):
            parts[item.name] = st.just(setting.example or setting.default) | JSON | st.floats()
    return st.lists(st.sampled_from(list(parts)), max_size=3).flatmap(
        lambda keys: st.fixed_dictionaries({key: parts[key] for key in keys})
    )


@settings(seeded, max_examples=1000)
@given(tables(Config))
def test_any_table_gives_a_config_that_children_read_alike_or_one_clear_error(table):
    file = Path("/etc/resqd.toml")
    try:
        parsed = config.parse(table, file)
    except ConfigError as error:
        message = str(error)
    else:
        assert config.parse(json.loads(json.dumps(parsed.table)), file) == parsed
        return
    assert message.startswith(f"{file}: ")


def test_the_scripts_write_dates_as_the_calendar_does(redis):
    library = Server(read_section(Redis, {})).script("lib/date").source

    @seeded
    @given(st.integers(0, 2**33) | st.sampled_from([951782400, 1835395200, 4107542399, 4107542400]))
    def check(moment):
        written = redis.client.eval(library + b"\nreturn heartbeat_date(tonumber(ARGV[1]))", 0, moment)
        assert written.decode() == time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(moment))

    check()
