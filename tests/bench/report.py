"""Turns samples into Markdown. `results` maps each Measure to each contender's samples."""

import math
import os
import platform
import re
import subprocess
from pathlib import Path
from statistics import median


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
    lines = [
        _verdict(measure, {name: median(values) for name, values in samples.items()})
        for measure, samples in results.items()
        if "resqd" in samples and (measure.at_least or measure.at_most)
    ]
    return table(["Measure", "resqd", "Compared with", "Ratio", "Target", "Met"], lines) if lines else ""


def _verdict(measure, medians):
    score = medians["resqd"]
    cells = [measure.title, f"{number(score)} {measure.unit}"]
    bound = f"at least {measure.at_least:,}" if measure.at_least else f"at most {measure.at_most:,}"
    if not measure.against:
        cells += ["", "", f"{bound} {measure.unit}"]
    elif rivals := [name for name in measure.against if name in medians]:
        rival = (max if measure.at_least else min)(rivals, key=medians.get)
        score /= medians[rival]
        cells += [f"{rival}, {number(medians[rival])}", f"{number(score)}x", f"{bound}x"]
    else:
        return [*cells, "not run", "", f"{bound}x", ""]
    met = score >= measure.at_least if measure.at_least else score <= measure.at_most
    return [*cells, "yes" if met else "**no**"]


def conditions(rounds):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    server = re.search(r"v=(\S+)", subprocess.check_output(["redis-server", "--version"], text=True))
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"Redis {server[1]}, Python {platform.python_version()}. "
        + (f"Medians of {rounds} rounds, ± half their range." if rounds > 1 else "One round.")
    )
