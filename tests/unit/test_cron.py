"""Cron expressions, against cronsim and against dates worked out from a calendar."""

from datetime import UTC, datetime
from itertools import islice

import pytest
from cronsim import CronSim, CronSimError
from hypothesis import given, settings
from hypothesis import strategies as st

from resqd.config.cron import Cron
from resqd.config.settings import Schedule
from resqd.config.ticks import next_tick


def ticks(cron, start, count):
    found, moment = [], start.timestamp()
    for _ in range(count):
        moment = next_tick(Schedule(job="J", cron=cron), moment)
        found.append(datetime.fromtimestamp(moment, UTC))
    return found


def field(least, most, *extras):
    number, step = st.integers(least, most), st.integers(1, most + 5)
    span = st.lists(number, min_size=2, max_size=2).map(lambda ends: f"{min(ends)}-{max(ends)}")
    stepped = st.builds("{}/{}".format, span | st.just("*"), step)
    term = st.one_of(number.map(str), span, stepped, st.sampled_from(["*", *extras]))
    return st.just("*") | st.lists(term, min_size=1, max_size=3).map(",".join)


EXPRESSIONS = st.tuples(
    field(0, 59, "05", "7/15"),
    field(0, 23, "1/6"),
    field(1, 31, "L", "29", "30", "31"),
    field(1, 12, "feb", "JAN-Mar", "oct-dec/2"),
    field(0, 7, "sun", "Mon-Fri", "5L", "7L", "1#1", "fri#5"),
).map(" ".join)
STARTS = st.integers(1_700_000_000, 4_200_000_000).map(lambda seconds: datetime.fromtimestamp(seconds, UTC))


@settings(max_examples=400, deadline=None)
@given(EXPRESSIONS, STARTS)
def test_it_agrees_with_cronsim(cron, start):
    try:
        expected = list(islice(CronSim(cron, start), 4))
    except CronSimError:
        expected = []
    if expected:
        assert ticks(cron, start, len(expected)) == expected
    else:
        with pytest.raises(ValueError, match="a date that exists"):
            Cron(cron)


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 0 1,30 * *", "03-01 00, 03-30 00, 04-01 00"),
        ("0 9-9 * * *", "02-26 09, 02-27 09"),
        ("0 0 13 * fri", "03-05 00, 03-12 00, 03-13 00"),
        ("0 0 */2 * fri", "03-05 00, 03-19 00"),
        ("0 0 ? * MON", "03-01 00, 03-08 00"),
        ("0 0 * * sat-sun", "02-27 00, 02-28 00, 03-06 00"),
        ("0 0 * * sun-sun", "02-28 00, 03-07 00"),
        ("0 0 * * 1/2", "03-01 00, 03-03 00, 03-05 00, 03-08 00"),
        ("0 23-1 * * *", "02-26 01, 02-26 23, 02-27 00"),
        ("0 0 L * *", "02-28 00, 03-31 00"),
        ("0 0 * * L5", "03-26 00, 04-30 00"),
        ("0\t0  * * tue#2", "03-09 00, 04-13 00"),
        ("@hourly", "02-26 01, 02-26 02"),
        ("@Daily", "02-27 00, 02-28 00"),
        ("@weekly", "02-28 00, 03-07 00"),
        ("@monthly", "03-01 00, 04-01 00"),
        ("@yearly", "01-01 00"),
    ],
)
def test_from_friday_26_february_2027(cron, expected):
    found = ticks(cron, datetime(2027, 2, 26, tzinfo=UTC), expected.count(",") + 1)
    assert ", ".join(f"{tick:%m-%d %H}" for tick in found) == expected


@pytest.mark.parametrize(
    ("cron", "message"),
    [
        ("0 0 0 * * *", "five cron fields"),
        ("@reboot", "five cron fields"),
        ("60 * * * *", "minute as 0 to 59 where it has '60'"),
        ("*/0 * * * *", "minute"),
        ("R * * * *", "minute"),
        ("0 22-4/2 * * *", "run upwards"),
        ("0 0 15W * *", "day of the month"),
        ("0 0 1, * *", "day of the month"),
        ("0 0 * * monday", "sun to sat"),
        ("0 0 * * 1#6", "weekday"),
        ("0 0 30 2 *", "a date that exists"),
    ],
)
def test_a_refusal_names_the_field(cron, message):
    with pytest.raises(ValueError, match=message):
        Cron(cron)
