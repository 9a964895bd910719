"""The policy: what becomes of a job that did not succeed, and the log line that ends each run."""

import random
from typing import NamedTuple

from resqd import errors
from resqd.api.definitions import Declared
from resqd.config.settings import Policy
from resqd.logs import log
from resqd.logs.output import job_fields
from resqd.logs.tracebacks import describe
from resqd.store import leases
from resqd.wire import metadata
from resqd.wire.payload import Job
from resqd.wire.records import Failure, failure_record
from resqd.worker.event_loop import complete
from resqd.worker.loading.exception_names import is_named

MOST_DEATHS = 3
_LONGEST_BACKOFF = 3600.0
_FINAL = (errors.Abort, errors.Cancelled, errors.InvalidPayload)


class FailedRun(NamedTuple):
    """A run that did not succeed."""

    error: BaseException
    failure: Failure
    worker: str
    duration: float
    is_final: bool

    @classmethod
    def raised(cls, error: BaseException, worker: str, duration: float) -> "FailedRun":
        is_final = any(isinstance(leaf, _FINAL) for leaf in errors.leaves(error))
        return cls(error, describe(error), worker, duration, is_final)


class Outcome(NamedTuple):
    name: str  # One of slots.OUTCOMES.
    action: str  # What the store does with `data`.
    delay: float
    data: bytes


def judge_mark(job: Job, mark: metadata.Interruption, policy: Policy) -> FailedRun | None:
    """The last run's failed_run, if it counts as a failure. None means that the job simply runs again."""
    kind: type[BaseException] = errors.DirtyExit
    reason, is_final = mark.reason, True
    if mark.kind == metadata.CRASHED:
        is_final = False
    elif mark.kind == metadata.TIMED_OUT:
        kind, is_final = errors.Timeout, False
    elif mark.kind == metadata.CANCELLED:
        kind = errors.Cancelled
    elif job.metadata.deaths >= MOST_DEATHS:
        reason += f", and that makes {job.metadata.deaths} deaths under this job"
    elif policy.on_interrupt == "fail":
        reason += ', and on_interrupt is "fail"'
    else:
        return None
    failure = Failure.bounded(errors.error_name(kind), reason, mark.backtrace)
    return FailedRun(kind(reason), failure, mark.worker, mark.duration, is_final)


def decide(job: Job, payload: bytes, policy: Policy, failed_run: FailedRun) -> Outcome:
    carried = job.metadata._replace(id=job.id, mark=None)
    if (delay := errors.snooze_delay(failed_run.error)) is not None:
        return Outcome("snoozed", leases.SNOOZE, delay, carried.apply(payload))
    if not failed_run.is_final and job.attempt <= policy.retries and _is_retried(failed_run.error, policy):
        retry = carried._replace(attempt=job.attempt + 1).apply(payload)
        return Outcome("retrying", leases.RETRY, backoff(policy, job.attempt), retry)
    return Outcome(
        "failed", leases.FAIL, 0.0, failure_record(payload, failed_run.failure, failed_run.worker, job.queue)
    )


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


class Reporter:
    def __init__(self, log_args: bool) -> None:
        self._log_args = log_args

    def done(self, job: Job, duration: float) -> None:
        log.info("job.done", **self._fields(job, duration))

    def failed_run(self, job: Job, failed_run: FailedRun, outcome: Outcome) -> None:
        fields = self._fields(job, failed_run.duration)
        if outcome.action == leases.SNOOZE:
            log.info("job.retrying", **fields, snoozed=True, retry_in=round(outcome.delay, 3))
            return
        will_retry = outcome.action == leases.RETRY
        if will_retry:
            log.warning(
                "job.retrying", **fields, retry_in=round(outcome.delay, 3), **failed_run.failure._asdict()
            )
        else:
            log.error("job.failed", **fields, **failed_run.failure._asdict())
        for hook in Declared.on_failure:
            try:
                complete(hook(job, failed_run.error, will_retry))
            except BaseException as error:
                log.error("hook.failed", hook="on_failure", **job_fields(job), **describe(error)._asdict())

    def _fields(self, job: Job, duration: float) -> dict[str, object]:
        fields = job_fields(job)
        fields["duration_ms"] = int(duration * 1e6) / 1000
        if self._log_args:
            fields["args"] = [*job.args, dict(job.kwargs)] if job.kwargs else job.args
        return fields
