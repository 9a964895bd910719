"""The `resqd` command: nothing but parsing and printing."""

import signal
import sys


def main() -> None:
    if sys.argv[1:2] in (["run"], ["demo"]):
        # Imports take a while, and a signal in that time must wait for the supervisor rather than kill it.
        names = "SIGTERM SIGINT SIGQUIT SIGHUP SIGUSR1 SIGUSR2"
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.Signals[name] for name in names.split()])
    from resqd.cli.app import app

    app(prog_name="resqd")
