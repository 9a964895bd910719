"""The dates that scripts write for Resque."""

import time

from hypothesis import given
from hypothesis import strategies as st

from resqd.config import read_section
from resqd.config.settings import Redis
from resqd.store import Server
from tests.support.generated import seeded


def test_the_scripts_write_dates_as_the_calendar_does(redis):
    library = Server(read_section(Redis, {})).script("lib/date").source

    @seeded
    @given(st.integers(0, 2**33) | st.sampled_from([951782400, 1835395200, 4107542399, 4107542400]))
    def check(moment):
        written = redis.client.eval(library + b"\nreturn heartbeat_date(tonumber(ARGV[1]))", 0, moment)
        assert written.decode() == time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(moment))

    check()
