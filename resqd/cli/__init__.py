"""The `resqd` command: nothing but parsing and printing."""

import signal
import sys

from resqd.ipc import CONTROL_SIGNALS


def main() -> None:
    if sys.argv[1:2] in (["run"], ["demo"]):
        # Imports take a while, and a signal in that time must wait for the supervisor rather than kill it.
        signal.pthread_sigmask(signal.SIG_BLOCK, CONTROL_SIGNALS)
    from resqd.cli.app import app

    app(prog_name="resqd")
