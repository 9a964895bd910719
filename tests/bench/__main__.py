"""Compare resqd with other job systems. Prints Markdown; exits 1 if something could not be measured."""

import argparse
import subprocess
import sys
from pathlib import Path

from . import chart, report
from .daemon import RESQD, WITH_MIDDLEWARE, OtherCheckout
from .peers import PEERS
from .rows import ROWS
from .runner import Runner, parser
from .targets import IDEAL, medians

CONTENDERS = {contender.key: contender for contender in (RESQD, WITH_MIDDLEWARE, *PEERS)}
OVERRIDES = "jobs", "processes", "threads", "log_level"


def checkout(text):
    if not (Path(text) / "resqd/__main__.py").is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a checkout of resqd")
    return Path(text).resolve()


def parse():
    arguments = parser("tests.bench", __doc__, rounds=3, rows=ROWS, contenders=CONTENDERS)
    arguments.add_argument("--before", type=checkout, metavar="DIR", help="also run this checkout of resqd")
    arguments.add_argument("--repeat-all", action="store_true", help="repeat even peers that are far behind")
    arguments.add_argument("--svg", type=Path, metavar="FILE", help="also write a bar chart")
    for setting in "jobs", "processes", "threads":
        arguments.add_argument(f"--{setting}", type=int, metavar="N", help="instead of the tuned number")
    arguments.add_argument("--log-level", choices=["info", "warning"], help="instead of the row's own")
    return arguments.parse_args()


def entrants(row, contenders):
    return [
        one for one in contenders if one is RESQD or isinstance(one, OtherCheckout) or one.name in row.others
    ]


def install(runner, contenders):
    """Returns the version of each contender that is ready to run."""
    versions = {}
    for contender in contenders:
        try:
            versions[contender] = contender.install()
        except (OSError, subprocess.CalledProcessError) as error:
            runner.fail(f"Installing {contender.name}", error)
    return versions


def compare(runner, rows, contenders, options):
    overrides = {name: value for name in OVERRIDES if (value := getattr(options, name))}
    results = {measure: {} for row in rows.values() for measure in row.measures}

    def setup_for(contender, name):
        return rows[name].setup(contender.tuning.get(rows[name].tuned_as or name), **overrides)

    def is_worth_repeating(contender, row):
        return options.repeat_all or any(
            measure.could_matter(contender.name, medians(results[measure])) for measure in row.measures
        )

    for turn in range(options.rounds):
        for name, row in rows.items():
            running = [one for one in entrants(row, contenders) if not turn or is_worth_repeating(one, row)]
            # Back and forth, so that a machine that slows down or speeds up favours nobody.
            for contender in running[:: -1 if turn % 2 else 1]:
                label = f"{turn + 1}/{options.rounds} {name}, {contender.name}"
                if figures := runner.run(label, row.trial, contender, setup_for(contender, name)):
                    for measure in row.measures:
                        results[measure].setdefault(contender.name, []).append(figures[measure.figure])

    for name, row in rows.items():
        for measure in row.measures:
            if results[measure] and any(target.against is IDEAL for target in measure.targets):
                setup = setup_for(RESQD, name)
                results[measure][IDEAL.names[0]] = [setup.lanes / setup.wait]
    return {measure: samples for measure, samples in results.items() if samples}


def main():
    options, runner = parse(), Runner()
    rows = {name: ROWS[name] for name in options.rows}
    chosen = [CONTENDERS[key] for key in options.contenders]
    if options.before:
        chosen.insert(1, OtherCheckout(options.before))
    versions = install(runner, [one for one in chosen if any(entrants(row, [one]) for row in rows.values())])
    results = compare(runner, rows, versions, options)

    peers = ", ".join(f"{peer.name} {version}" for peer, version in versions.items() if version)
    is_pruned = options.rounds > 1 and not options.repeat_all
    once = " A peer that was far behind ran once, and has no range."
    sections = [
        report.targets(results),
        report.figures(results, [contender.name for contender in versions]),
        report.conditions(options.rounds) + (once if is_pruned else "") + (f" {peers}." if peers else ""),
    ]
    print(*filter(None, sections), sep="\n\n")
    if options.svg:
        options.svg.write_text(chart.svg(results))
    return int(runner.failed)


if __name__ == "__main__":
    sys.exit(main())
