"""Properties of the parsers, over generated input."""

import json
from dataclasses import fields
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from resqd import ConfigError, InvalidPayload, config
from resqd.api.arguments import CallShape, Named, bind_by_name
from resqd.config import Config
from resqd.model.job import Job
from resqd.model.metadata import Interruption, Metadata
from resqd.wire import metadata
from resqd.wire.payload import compact
from resqd.wire.plugin_locks import lock_names
from resqd.wire.records import ErrorReport, failure_record, original_bytes
from tests.support.generated import JSON, TEXT, seeded
from tests.support.payloads import decode, encode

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
    record = json.loads(
        failure_record(payload, job or Job("", [], "q", "id"), ErrorReport("E", "", []), "w").decode()
    )
    if (kept := original_bytes(record["payload"])) is None:
        assert decode(compact(record["payload"]), "q", "id").args == job.args
    else:
        assert kept == payload


@seeded
@given(st.lists(JSON, max_size=3), st.none() | st.integers(-(2**40), 2**40), st.integers(1, 99), TEXT)
def test_a_job_survives_encoding_with_metadata(args, priority, attempt, reason):
    payload = encode("Name", args, priority=priority)
    added = Metadata("id", attempt, 1, Interruption("crashed", reason, [reason]), error=reason)
    stored = metadata.replace(metadata.append(payload, Metadata("earlier", names=[])), added)
    job = decode(stored, "q", "")
    assert (job.name, job.args, job.priority, job.id, job.metadata) == ("Name", args, priority, "id", added)
    assert metadata.split(stored)[0] == metadata.split(payload)[0] == payload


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
    expected, on_the_wire = function(*args, **kwargs), packed.args if isinstance(packed, Named) else packed
    arrived, keywords = shape.unpack(list(on_the_wire))  # As for a worker that does not read the names.
    assert function(*arrived, **keywords) == expected
    if isinstance(packed, Named):
        assert bind_by_name(list(packed.args), packed.names) == (args, kwargs)
    simplest = shape.simplest(packed)
    arrived, keywords = shape.unpack(list(simplest.args if isinstance(simplest, Named) else simplest))
    assert function(*arrived, **keywords) == expected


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
