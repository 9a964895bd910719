"""Zone abbreviations in other Resques' dates."""

import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

import pytest

from resqd.wire.dates import read_time

RUBY = "%Y/%m/%d %H:%M:%S %Z"
MOMENTS = [datetime(2027, month, 2, 3, 48, 46, tzinfo=UTC) for month in (1, 7)]


@pytest.fixture
def set_zone(monkeypatch):
    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()
        read_time.cache_clear()

    yield set_zone
    monkeypatch.undo()
    time.tzset()
    read_time.cache_clear()


def test_every_zone_is_read_right_unless_it_shares_its_abbreviation(set_zone):
    set_zone("UTC")
    dates = [moment.astimezone(ZoneInfo(name)) for name in available_timezones() for moment in MOMENTS]
    wrong = {date.tzname() for date in dates if read_time(date.strftime(RUBY)) != date.timestamp()}
    assert len(dates) > 600
    assert wrong <= {"CDT", "CST", "IST", "PST"}


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "Asia/Manila", "Europe/Dublin", "America/Chicago"])
def test_this_hosts_zone_settles_a_shared_abbreviation_or_none(set_zone, zone):
    set_zone(zone)
    for moment in MOMENTS:
        local = moment.astimezone(ZoneInfo(zone))
        assert read_time(local.strftime(RUBY)) == read_time(f"{local:%Y/%m/%d %T}") == moment.timestamp()
