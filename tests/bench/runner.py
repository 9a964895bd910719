"""What the two entry points share: their common options, and running one trial."""

import argparse
import resource
import signal
import subprocess
import sys
import time

from .report import number
from .stage import TrialError, staged


def names_from(known):
    """An argparse type for a comma-separated choice."""

    def parse(text):
        names = text.lower().split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(
                f"no such name: {', '.join(unknown)}; there are {', '.join(known)}"
            )
        return names

    return parse


def parser(program, description, rounds, **selections):
    arguments = argparse.ArgumentParser(f"python -m {program}", description=description)
    for option, known in selections.items():
        arguments.add_argument(
            f"--{option}", type=names_from(known), default=list(known), metavar="A,B", help=", ".join(known)
        )
    arguments.add_argument("--rounds", type=int, default=rounds, help="default: %(default)s")
    return arguments


class Runner:
    """Reports progress on stderr, and carries on past a trial that fails."""

    def __init__(self):
        self.failed = False
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # The HTTP row opens thousands of sockets.
        for stop in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(stop, lambda *_: sys.exit("Interrupted"))  # unwinds, so no child is left behind

    def run(self, label, trial, contender, setup):
        began = time.monotonic()
        try:
            with staged(setup) as stage:
                figures = trial(contender, stage)
        except (TrialError, subprocess.SubprocessError) as error:
            self.fail(label, error, contender.must_run)
            return {}
        found = ", ".join(f"{name} {number(value)}" for name, value in figures.items())
        print(f"{label}: {found} ({time.monotonic() - began:.1f} s)", file=sys.stderr)
        return figures

    def fail(self, label, error, matters=True):
        self.failed |= matters
        print(f"{label} FAILED: {error}", file=sys.stderr)
