"""When a schedule fires."""

import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from resqd.config.settings import Schedule

_LARGEST_SHIFT = 3 * 3600


def next_tick(schedule: Schedule, after: float) -> float:
    """The first tick later than `after`. Both are seconds since 1970."""
    if schedule.every:
        return (math.floor(after / schedule.every + 1e-6) + 1) * schedule.every
    from croniter import croniter  # Slow to import, and most configs have no schedule.

    assert schedule.cron
    zone = ZoneInfo(schedule.timezone) if schedule.timezone else UTC
    # As in cron(8): a fixed time fires once when the clock repeats it, and a frequent one fires both times.
    is_frequent = any(field.startswith(("*", "@hourly")) for field in schedule.cron.split()[:2])

    # croniter is wrong across clock changes, so it gets naive times. Near a change those are out of
    # order, so look at all that are that near.
    before, later = (datetime.fromtimestamp(after + step, zone) for step in (-_LARGEST_SHIFT, _LARGEST_SHIFT))
    margin = abs((later.utcoffset() or timedelta()) - (before.utcoffset() or timedelta()))
    start = datetime.fromtimestamp(math.floor(after), zone).replace(tzinfo=None, fold=0)
    times = croniter(schedule.cron, start - margin)
    best, stop = math.inf, None
    while True:
        local: datetime = times.get_next(datetime)
        if stop and local > stop:
            return best
        first, second = (local.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        for tick in (first, second) if is_frequent and second > first else (first,):
            if after < tick < best:
                best, stop = tick, stop or local + margin
