"""The exceptions that jobs raise, that are raised in them, and that resqd's own calls raise."""

from resqd.model import units
from resqd.model.units import Duration


class Error(Exception):
    """Something that resqd can explain in a sentence; commands print it without a traceback."""


class ConfigError(Error):
    """The configuration, or the job code that it names, cannot be used."""


class StoreError(Error):
    """Redis could not be reached, or refused a command."""


class InvalidPayload(Error):
    """What was in the queue is not a Resque job."""


class UnknownJob(Error):
    """No loaded job has the name in the payload."""


class DirtyExit(Error):
    """The worker process died under the job."""


class Abort(Exception):
    """Raise this in a job to fail it without retries."""


class Snooze(Exception):
    """Raise this in a job to run it again after `delay`, without spending a retry."""

    def __init__(self, delay: Duration) -> None:
        self.delay = units.delay(delay)
        super().__init__(self.delay)


class Timeout(BaseException):
    """Raised in a job that has outrun its timeout. `except Exception` does not swallow it."""


class Cancelled(BaseException):
    """Raised in a job that an operator cancelled."""


def leaves(error: BaseException) -> list[BaseException]:
    """The exceptions in a group, such as a TaskGroup's, however deep. Any other stands for itself."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in leaves(inner)]
    return [error]


def snooze_delay(error: BaseException) -> float | None:
    """The longest delay that is asked for, unless something other than Snooze was raised."""
    raised = leaves(error)
    delays = [leaf.delay for leaf in raised if isinstance(leaf, Snooze)]
    return max(delays) if len(delays) == len(raised) else None


def error_name(kind: type[BaseException]) -> str:
    """The name under which an exception is logged, recorded and matched by `retry_on`."""
    if kind is DirtyExit:
        return "Resque::DirtyExit"
    if kind.__module__ == "builtins":
        return kind.__qualname__
    module = "resqd" if kind.__module__ == __name__ else kind.__module__
    return f"{module}.{kind.__qualname__}"
