"""Wording that the commands and the dashboard share."""

import json
import time

from resqd.model.units import format_duration


def clip(text: str, most: int = 200) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def job_name(name: str) -> str:
    return clip(name) or "(unreadable)"


def arguments(args: object, indent: int | None = None) -> str:
    try:
        return json.dumps(args, ensure_ascii=False, indent=indent)
    except RecursionError:
        return "(nested too deeply)"


def span(seconds: float | None) -> str:
    return "-" if seconds is None else format_duration(seconds if seconds < 1 else round(seconds))


def relative(moment: float | None) -> str:
    """Such as "5m3s ago" or "in 2h"."""
    if moment is None:
        return "-"
    ahead = moment - time.time()
    return "now" if abs(ahead) < 1 else f"in {span(ahead)}" if ahead > 0 else f"{span(-ahead)} ago"


def exact(moment: float | None) -> str:
    return time.strftime("%F %T UTC", time.gmtime(moment)) if moment and 0 < moment < 1e11 else "-"
