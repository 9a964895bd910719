"""Reads the dates that other Resques write, each in its own format."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from email.utils import parsedate_to_datetime
from functools import lru_cache

# Every abbreviation in today's time zone database, by its hours east of UTC. A few stand for several zones.
# Those have the meaning that Ruby gives them: CST, CDT and PST are North America's, and IST is India's.
_HOURS = {
    name: hours
    for hours, names in {
        -11: "SST",
        -10: "HST",
        -9: "AKST HDT",
        -8: "AKDT PST",
        -7: "MST PDT",
        -6: "CST MDT",
        -5: "CDT EST",
        -4: "AST EDT",
        -3.5: "NST",
        -3: "ADT",
        -2.5: "NDT",
        0: "GMT UTC WET",
        1: "BST CET MET WAT WEST",
        2: "CAT CEST EET MEST SAST",
        3: "EAT EEST IDT MSK",
        5: "PKT",
        5.5: "IST",
        7: "WIB",
        8: "AWST HKT WITA",
        9: "JST KST WIT",
        9.5: "ACST",
        10: "AEST ChST",
        10.5: "ACDT",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
    }.items()
    for name in names.split()
}
# A zone that has no abbreviation goes by its hours, as in "-03".
_ZONE_NAME = re.compile(r"(?<=:\d\d) ([A-Za-z]{3,5}|[+-]\d\d)(?= |$)")


@lru_cache(maxsize=64)
def read_time(written: str) -> float | None:
    """Seconds since 1970. A date with no zone, or with this host's abbreviation, is in this host's zone."""
    if re.fullmatch(r"[0-9]{10}(\.[0-9]+)?", written):
        return float(written)
    zone = match[1] if (match := _ZONE_NAME.search(written)) else ""
    rest = _ZONE_NAME.sub("", written)
    iso = rest.replace("/", "-")  # Ruby, pyres, goworker and jesque.
    mail = rest.replace("GMT+", "+").replace("GMT-", "-")  # node-resque and php-resque.
    for read, form in ((datetime.fromisoformat, iso), (parsedate_to_datetime, mail)):
        with suppress(ValueError, OverflowError, OSError):
            found = read(form)
            return found.timestamp() if found.tzinfo else _in_zone(found, zone)
    return None


def _in_zone(clock: datetime, zone: str) -> float:
    for fold in (0, 1):  # The abbreviation tells the two halves of a repeated hour apart.
        if (local := clock.replace(fold=fold).astimezone()).tzname() == zone:
            return local.timestamp()
    hours = int(zone) if zone.startswith(("+", "-")) else _HOURS.get(zone)
    return clock.replace(tzinfo=None if hours is None else timezone(timedelta(hours=hours))).timestamp()
