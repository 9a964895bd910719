"""When a schedule is next due, also across changes of the clock."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from resqd.config import read_section
from resqd.config.settings import Schedule
from resqd.config.ticks import next_tick


def ticks(cron, zone, start, count):
    schedule = read_section(Schedule, {"job": "J", "cron": cron, "timezone": zone})
    moment, found = datetime.fromisoformat(start).timestamp(), []
    for _ in range(count):
        moment = next_tick(schedule, moment + 0.004)  # A tick is recorded a little after its time.
        found.append(datetime.fromtimestamp(moment, ZoneInfo(zone)).strftime("%d %H:%M%z")[:-2])
    return found


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        # The clock skips 02:00 to 03:00 on 28 March, and repeats that hour on 31 October.
        ("30 2 * * *", "2027-03-27T00:00+01", ["27 02:30+01", "28 03:30+02", "29 02:30+02"]),
        ("30 2 * * *", "2027-03-28T03:10+02", ["28 03:30+02", "29 02:30+02"]),
        ("30 2 * * *", "2027-10-30T00:00+02", ["30 02:30+02", "31 02:30+02", "01 02:30+01"]),
        ("30 2 * * *", "2027-10-31T02:10+01", ["01 02:30+01"]),
        ("*/30 * * * *", "2027-03-28T01:00+01", ["28 01:30+01", "28 03:00+02", "28 03:30+02", "28 04:00+02"]),
        ("*/30 * * * *", "2027-10-31T02:00+02", ["31 02:30+02", "31 02:00+01", "31 02:30+01", "31 03:00+01"]),
        ("0 * * * *", "2027-10-31T01:00+02", ["31 02:00+02", "31 02:00+01", "31 03:00+01"]),
        ("0 9 * * mon", "2027-03-22T09:00+01", ["29 09:00+02", "05 09:00+02"]),
    ],
)
def test_clock_changes(cron, start, expected):
    assert ticks(cron, "Europe/Berlin", start, len(expected)) == expected


def test_every_is_the_same_grid_on_all_hosts():
    schedule = read_section(Schedule, {"job": "J", "every": "5m"})
    assert [next_tick(schedule, now) for now in (0, 299.9, 300, 301)] == [300, 300, 600, 600]
