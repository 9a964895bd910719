"""The policy: what becomes of a job that did not succeed. These are pure decisions."""

import random
from typing import NamedTuple

from resqd import errors
from resqd.config.settings import Policy
from resqd.logs.tracebacks import describe
from resqd.model.job import Job
from resqd.model.metadata import CANCELLED, CRASHED, SUSPECT, TIMED_OUT, Interruption
from resqd.model.outcome import Outcome
from resqd.wire import metadata
from resqd.wire.records import ErrorReport, failure_record
from resqd.worker.loading.exception_names import is_named

MOST_DEATHS = 3
_LONGEST_BACKOFF = 3600.0
_FINAL = (errors.Abort, errors.Cancelled, errors.InvalidPayload)


class FailedRun(NamedTuple):
    error: BaseException
    report: ErrorReport
    worker: str
    duration: float
    is_final: bool

    @classmethod
    def raised(cls, error: BaseException, worker: str, duration: float) -> "FailedRun":
        is_final = any(isinstance(leaf, _FINAL) for leaf in errors.leaves(error))
        return cls(error, describe(error), worker, duration, is_final)


def judge(job: Job, interruption: Interruption, policy: Policy) -> FailedRun | None:
    """The run that was cut short, if it counts as a failure. None means that the job simply runs again."""
    kind: type[BaseException] = errors.DirtyExit
    reason, is_final = interruption.reason, True
    if interruption.kind == CRASHED:
        is_final = False
    elif interruption.kind == TIMED_OUT:
        kind, is_final = errors.Timeout, False
    elif interruption.kind == CANCELLED:
        kind = errors.Cancelled
    elif job.metadata.deaths >= MOST_DEATHS:
        reason += f", and that makes {job.metadata.deaths} deaths under this job"
    elif policy.on_interrupt == "fail":
        reason += ', and on_interrupt is "fail"'
    else:
        return None
    report = ErrorReport.bounded(errors.error_name(kind), reason, interruption.backtrace)
    return FailedRun(kind(reason), report, interruption.worker, interruption.duration, is_final)


def must_run_alone(job: Job, interruption: Interruption) -> bool:
    """Then, if its process dies again, it is clear which job to blame."""
    return interruption.kind == SUSPECT or job.metadata.deaths + 1 >= MOST_DEATHS


def decide(job: Job, payload: bytes, policy: Policy, run: FailedRun) -> Outcome:
    carried = job.metadata._replace(id=job.id, interruption=None)
    if (delay := errors.snooze_delay(run.error)) is not None:
        return Outcome("snooze", metadata.replace(payload, carried), delay)
    if not run.is_final and job.attempt <= policy.retries and _is_retried(run.error, policy):
        retry = carried._replace(attempt=job.attempt + 1, error=run.report.summary)
        return Outcome("retry", metadata.replace(payload, retry), backoff(policy, job.attempt))
    return Outcome("fail", failure_record(payload, job, run.report, run.worker))


def backoff(policy: Policy, attempt: int) -> float:
    if isinstance(policy.backoff, tuple):
        return policy.backoff[min(attempt, len(policy.backoff)) - 1]
    delay = policy.backoff * 2.0 ** min(attempt - 1, 60) * (1 + random.random() / 4)
    # Jobs that failed together should not return together, even at the cap.
    return min(delay, max(policy.backoff, _LONGEST_BACKOFF * (1 - random.random() / 10)))


def _is_retried(error: BaseException, policy: Policy) -> bool:
    if policy.retry_on is None or is_named(error, policy.retry_on):
        return True
    # One task's passing trouble is no reason to repeat what another task must not repeat.
    return isinstance(error, BaseExceptionGroup) and all(
        errors.snooze_delay(inner) is not None or _is_retried(inner, policy) for inner in error.exceptions
    )
