"""Turns samples into Markdown. `results` maps each Measure to each contender's samples."""

import math
import os
import platform
import re
import subprocess
from pathlib import Path
from statistics import median

from .daemon import BEFORE, RESQD, WITH_MIDDLEWARE
from .targets import PEERS, medians


def number(value):
    """Three significant digits: more would be noise."""
    if not value:
        return "0"
    places = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, places):,.{max(places, 0)}f}"


def summary(samples):
    """The median, and half the range as a share of it."""
    if not samples:
        return ""
    middle = median(samples)
    if len(samples) == 1 or not middle:
        return number(middle)
    return f"{number(middle)} ±{(max(samples) - min(samples)) / 2 / abs(middle):.0%}"


def table(header, lines):
    lines = [header, ["---"] * len(header), *lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def figures(results, names):
    lines = [
        [measure.title, measure.unit, *(summary(samples.get(name)) for name in names)]
        for measure, samples in results.items()
    ]
    return table(["Measure", "Unit", *names], lines)


def targets(results):
    """One line for each measure of resqd, beside the best peer of any language."""
    has_before = any(BEFORE in samples for samples in results.values())
    lines = []
    for measure, samples in results.items():
        figures = medians(samples)
        for ours, suffix in (RESQD.name, ""), (WITH_MIDDLEWARE.name, ", with one `yield` middleware"):
            if measure.in_summary and ours in figures:
                score = figures[ours]
                cells = [measure.title + suffix, f"{number(score)} {measure.unit}"]
                if has_before:
                    cells.append(_beside(score, figures[BEFORE]) if BEFORE in figures else "")
                peer = measure.best(PEERS, figures)
                cells += (
                    [f"{peer}, {number(figures[peer])}", _ratio(score, figures[peer])] if peer else ["", ""]
                )
                lines.append(cells + _verdict(measure, score, figures))
    header = ["Measure", "resqd", *["Before"] * has_before, "Best peer", "Ratio", "Target", "Met"]
    return table(header, lines) if lines else ""


def _ratio(score, other):
    return f"{number(score / other)}x" if other else ""


def _beside(score, other):
    return f"{number(other)}: {_ratio(score, other)}"


def _verdict(measure, score, figures):
    if not measure.targets:
        return ["", ""]
    judged = [_judge(measure, target, score, figures) for target in measure.targets]
    texts, outcomes = zip(*judged, strict=True)
    bounds = (", or " if measure.either else ", and ").join(texts)
    # One target that is met settles "or", and one that is missed settles "and", even if a rival did not run.
    decisive = measure.either
    met = decisive if decisive in outcomes else None if None in outcomes else not decisive
    direction = "at least" if measure.more_is_better else "at most"
    return [f"{direction} {bounds}", {True: "yes", False: "**no**", None: ""}[met]]


def _judge(measure, target, score, figures):
    """Returns the target in words, and whether it is met. That is None if no rival ran."""
    if not target.against:
        return f"{target.bound:,} {measure.unit}", measure.reaches(score, target.bound)
    text = f"{target.bound}x {target.against.title}"
    if not (rival := measure.best(target.against, figures)):
        return f"{text} (not run)", None
    if target.against is not PEERS:  # That one has its own columns.
        name = f"{rival}, " if len(target.against.names) > 1 else ""
        text += f" ({name}{_beside(score, figures[rival])})"
    return text, measure.reaches(score, target.bound * figures[rival])


def conditions(rounds):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    server = re.search(r"v=(\S+)", subprocess.check_output(["redis-server", "--version"], text=True))
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"Redis {server[1]}, Python {platform.python_version()}. "
        + (f"Medians of {rounds} rounds, ± half their range." if rounds > 1 else "One round.")
    )
