"""Reading a large payload at its ends gives what the full parser does."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resqd import InvalidPayload
from resqd.model.metadata import Interruption, Metadata
from resqd.wire import activejob, metadata
from resqd.wire.outline import HEAD, TAIL, outline
from resqd.wire.payload import parse, read_job
from resqd.wire.priority import members
from tests.support.generated import JSON, TEXT, seeded

AWKWARD = TEXT | st.text('\\"{}[],: é', max_size=6) | st.just('","id":"not this one')
STYLES = [{"separators": (",", ":"), "ensure_ascii": False}, {}, {"indent": 1}, {"sort_keys": True}]
METADATA = [Metadata(), Metadata("ours", 2, 1, Interruption("crashed", '"}', ["f"] * 3000), "a.b", [None])]


def abridged(payload):
    return payload[:HEAD] + b"\0resqd gap\0" + payload[-TAIL:] if len(payload) > HEAD + TAIL else payload


def seen(document):
    job = read_job(document, "", "none")
    return job.name, job.id, job.priority, job.metadata, document.get("queue")


@st.composite
def payloads(draw):
    def shuffled(keys):
        return dict(draw(st.permutations(list(keys.items()))))

    text = draw(AWKWARD) + "x"
    args = [
        draw(JSON),
        {"id": "inner", text: [text * (draw(st.sampled_from([1, 2**13, 2**20])) // len(text))]},
    ]
    name = "Job"
    if draw(st.booleans()):
        name, args = activejob.WRAPPER, [shuffled({"job_class": text, "job_id": "rails", "arguments": args})]
    priority = draw(st.sampled_from(["", "{{priority}:-3}"]))
    optional = {"id": AWKWARD | st.integers(), "queue": AWKWARD, "other": JSON, "trace": st.just("t" * 500)}
    keys = {"class": name + priority, "args": args} | draw(st.fixed_dictionaries({}, optional=optional))
    payload = json.dumps(shuffled(keys), **draw(st.sampled_from(STYLES))).encode()
    payload = metadata.append(payload, draw(st.sampled_from(METADATA)))
    return members([payload])[0] if priority else payload


@seeded
@given(payloads())
def test_it_agrees_with_the_parser_whatever_the_order_and_style(payload):
    assert seen(outline(abridged(payload))) == seen(parse(payload))


@seeded
@given(st.binary(max_size=30) | st.text('\\"{}[],:classid ', max_size=30).map(str.encode), st.integers(0, 40))
def test_damage_gives_a_job_or_one_clear_error(junk, at):
    good = b'{"class":"%s","args":[{"job_class":"J"}],"id":7}' % activejob.WRAPPER.encode()
    for payload in (junk, b"{%s}" % junk, good[:at] + junk + good[at:], good[: -at - 1] + junk + b"}"):
        try:
            assert read_job(outline(payload), "", "").name
        except InvalidPayload as error:
            message = str(error)
            assert message.startswith("the ")


def test_a_long_field_after_the_arguments_hides_nothing():
    payload = json.dumps({"args": ["x" * 2**20], "class": "J", "id": 7, "trace": ["t"] * 20_000}).encode()
    assert outline(abridged(payload)) == {"class": "J", "id": 7}


def test_the_middle_is_searched_for_what_the_ends_lack():
    payload = json.dumps({"trace": "t" * HEAD, "class": "J", "id": 7, "args": ["x" * 2**20]}).encode()
    assert outline(payload) == {"class": "J", "id": 7}
    with pytest.raises(InvalidPayload):
        read_job(outline(abridged(payload)), "", "")
