"""When a schedule fires."""

import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from resqd.config.cron import Cron
from resqd.config.settings import Schedule

_LARGEST_SHIFT = 3 * 3600


def next_tick(schedule: Schedule, after: float) -> float:
    """The first tick later than `after`. Both are seconds since 1970."""
    if schedule.every:
        return (math.floor(after / schedule.every + 1e-6) + 1) * schedule.every
    assert schedule.cron
    zone = ZoneInfo(schedule.timezone) if schedule.timezone else UTC
    cron = Cron(schedule.cron)

    # Near a clock change, wall-clock times are out of order, so look at all that are that near.
    before, later = (datetime.fromtimestamp(after + step, zone) for step in (-_LARGEST_SHIFT, _LARGEST_SHIFT))
    margin = abs((later.utcoffset() or timedelta()) - (before.utcoffset() or timedelta()))
    start = datetime.fromtimestamp(math.floor(after), zone).replace(tzinfo=None, fold=0)
    best, stop = math.inf, None
    for local in cron.times(start - margin):
        if stop and local > stop:
            break
        first, second = (local.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        # As in cron(8): a fixed time fires once when the clock repeats it, and a frequent one fires twice.
        for tick in (first, second) if cron.is_frequent and second > first else (first,):
            if after < tick < best:
                best, stop = tick, stop or local + margin
    return best
