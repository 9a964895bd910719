"""Time resqd alone on work that it was not tuned for. Prints Markdown."""

import sys
from dataclasses import replace

from . import report
from .cases import CASES
from .daemon import RESQD
from .runner import Runner, parser


def main():
    arguments = parser("tests.bench.wide", __doc__, rounds=1, cases=CASES)
    arguments.add_argument("--log-level", choices=["info", "warning"], default="info", help="default: info")
    options, runner = arguments.parse_args(), Runner()

    results = {name: {} for name in options.cases}
    for _ in range(options.rounds):
        for name, samples in results.items():
            trial, setup = CASES[name]
            figures = runner.run(name, trial, RESQD, replace(setup, log_level=options.log_level))
            for figure, value in figures.items():
                samples.setdefault(figure, []).append(value)

    lines = [
        [name, figure, report.summary(values)]
        for name, samples in results.items()
        for figure, values in samples.items()
    ]
    print(report.table(["Case", "Measure", "resqd"], lines))
    print(f"\n{report.conditions(options.rounds)} Log level {options.log_level}.")
    return int(runner.failed)


if __name__ == "__main__":
    sys.exit(main())
