"""Compare resqd with other job systems. Prints Markdown; exits 1 if something could not be measured."""

import subprocess
import sys
from pathlib import Path

from . import chart, report
from .daemon import RESQD
from .peers import PEERS
from .rows import ROWS
from .runner import Runner, parser

CONTENDERS = {contender.key: contender for contender in (RESQD, *PEERS)}


def parse():
    arguments = parser("tests.bench", __doc__, rounds=3, rows=ROWS, contenders=CONTENDERS)
    arguments.add_argument("--svg", type=Path, metavar="FILE", help="also write a bar chart")
    for setting in "jobs", "processes", "threads":
        arguments.add_argument(f"--{setting}", type=int, metavar="N", help="instead of the tuned number")
    return arguments.parse_args()


def entrants(row, contenders):
    return [contender for contender in contenders if contender is RESQD or contender.name in row.peers]


def install(runner, contenders):
    """Returns the version of each contender that is ready to run."""
    versions = {}
    for contender in contenders:
        try:
            versions[contender] = contender.install()
        except (OSError, subprocess.CalledProcessError) as error:
            runner.fail(f"Installing {contender.name}", error)
    return versions


def compare(runner, rows, contenders, rounds, overrides):
    results = {measure: {} for row in rows.values() for measure in row.measures}
    for turn in range(rounds):
        for name, row in rows.items():
            # Back and forth, so that a machine that slows down or speeds up favours nobody.
            for contender in entrants(row, contenders)[:: -1 if turn % 2 else 1]:
                setup = row.setup(contender.tuning.get(name), **overrides)
                if figures := runner.run(
                    f"{turn + 1}/{rounds} {name}, {contender.name}", row.trial, contender, setup
                ):
                    for measure in row.measures:
                        results[measure].setdefault(contender.name, []).append(figures[measure.figure])
    return {measure: samples for measure, samples in results.items() if samples}


def main():
    options, runner = parse(), Runner()
    rows = {name: ROWS[name] for name in options.rows}
    chosen = [CONTENDERS[key] for key in options.contenders]
    versions = install(runner, [one for one in chosen if any(entrants(row, [one]) for row in rows.values())])
    overrides = {
        name: value for name in ("jobs", "processes", "threads") if (value := getattr(options, name))
    }
    results = compare(runner, rows, versions, options.rounds, overrides)

    peers = ", ".join(f"{peer.name} {version}" for peer, version in versions.items() if version)
    sections = [
        report.targets(results),
        report.figures(results, [contender.name for contender in versions]),
        report.conditions(options.rounds) + (f" {peers}." if peers else ""),
    ]
    print(*filter(None, sections), sep="\n\n")
    if options.svg:
        options.svg.write_text(chart.svg(results))
    return int(runner.failed)


if __name__ == "__main__":
    sys.exit(main())
