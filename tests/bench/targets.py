"""What is measured, against whom, and when a target is met."""

from dataclasses import dataclass
from statistics import median

CLOSE = 1.25  # A peer within this factor of the best might lead after more rounds.


@dataclass(frozen=True)
class Rivals:
    """Contenders of which the best is compared with resqd."""

    title: str
    names: tuple


NODE_PEERS = "BullMQ", "node-resque"
ASYNC_PEERS = "taskiq", "SAQ", "streaq"
SIDEKIQ = Rivals("Sidekiq", ("Sidekiq 6", "Sidekiq 7"))
THREADED = Rivals("the best threaded peer", (*SIDEKIQ.names, "Huey", "Dramatiq", "Celery"))
PYTHON = Rivals("the best in Python", ("Huey", "Dramatiq", "Celery", "RQ", *ASYNC_PEERS))
PEERS = Rivals("the best peer", (*NODE_PEERS, *SIDEKIQ.names, *PYTHON.names))
BARE_LOOP = Rivals("a bare loop", ("bare loop",))
IDEAL = Rivals("the ideal rate", ("ideal",))  # Every lane is always in a job's wait. This one is calculated.


@dataclass(frozen=True)
class Target:
    """A bound on the figure itself or, with `against`, on its ratio to the best of those."""

    bound: float
    against: Rivals | None = None


@dataclass(frozen=True)
class Measure:
    """One figure of a trial. It must meet all its targets, or with `either` one of them."""

    title: str
    figure: str
    unit: str
    targets: tuple = ()
    more_is_better: bool = False
    either: bool = False
    in_summary: bool = True

    def reaches(self, score, bound):
        return score >= bound if self.more_is_better else score <= bound

    def best(self, rivals, figures):
        ran = [name for name in rivals.names if name in figures]
        return (max if self.more_is_better else min)(ran, key=figures.get, default=None)

    def could_matter(self, name, figures):
        """Whether more rounds of this contender could change the summary."""
        if name not in PEERS.names:
            return True
        if not self.in_summary or name not in figures:
            return False
        hoped = figures[name] * (CLOSE if self.more_is_better else 1 / CLOSE)
        groups = [PEERS, *(target.against for target in self.targets if target.against)]
        return any(
            self.reaches(hoped, figures[self.best(group, figures)]) for group in groups if name in group.names
        )


def medians(samples):
    return {name: median(values) for name, values in samples.items()}
