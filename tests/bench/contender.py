"""What the benchmark needs from a job system."""

import sys
from abc import ABC, abstractmethod

from .stage import APPS


class Contender(ABC):
    python = sys.executable
    must_run = True  # Whether a trial that it fails makes the whole run fail.

    def __init__(self, name, environment=None, **tuning):
        """`tuning` is its best Setup by row, with a backlog that lasts a second or two."""
        self.name = name
        self.key = name.lower().replace(" ", "-")  # on the command line
        self.environment = environment
        self.tuning = tuning

    def install(self):
        """Fetch it if need be, and return its version, if it has one."""
        return ""

    @abstractmethod
    def workers(self, stage):
        """The commands that, side by side, run the jobs."""

    def producer(self):
        return [self.python, APPS / "produce.py", f"{self.key}_app"]

    def start(self, stage):
        for command in self.workers(stage):
            stage.spawn_worker(command, self.environment)

    def produce(self, stage, manner, count):
        """Enqueue "singly", in "bulk" or as a "trickle" with its own client; returns the seconds taken."""
        output = stage.run([*self.producer(), manner, count], self.environment)
        return float(output.split()[-1])  # Sidekiq 7 logs before it.

    def fill(self, stage):
        self.produce(stage, "bulk", stage.setup.jobs)
