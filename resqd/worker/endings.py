"""What a worker does when a run ends, before Redis hears of it: the slot, the log and the failure hooks."""

from time import monotonic

from resqd.api.declared import Declared
from resqd.ipc.slots import Slot
from resqd.logs import is_enabled, log
from resqd.logs.output import job_fields
from resqd.logs.tracebacks import describe
from resqd.model.job import Job
from resqd.model.outcome import Outcome
from resqd.worker import retrying
from resqd.worker.context import Context
from resqd.worker.event_loop import complete
from resqd.worker.plans import Plan
from resqd.worker.retrying import FailedRun

_COUNTED_AS = {"fail": "failed", "retry": "retrying", "snooze": "snoozed"}


class Endings:
    def __init__(self, context: Context) -> None:
        self._capture, self._worker, self._log_args = (
            context.capture,
            context.worker_id,
            context.config.log.args,
        )
        self._unfinished_lines = context.capture.unfinished
        self._is_verbose = is_enabled("info")

    def succeed(self, slot: Slot, position: int, job: Job) -> None:
        duration = slot.succeed(position)
        if self._is_verbose:
            self._capture.flush(job)
            log.info("job.done", **self._fields(job, duration))
        elif self._unfinished_lines:
            self._capture.flush(job)

    def failed_run(self, slot: Slot, error: BaseException) -> FailedRun:
        return FailedRun.raised(error, self._worker, monotonic() - slot.started)

    def fail(self, slot: Slot, job: Job, plan: Plan, payload: bytes, run: FailedRun) -> Outcome:
        """Call `run_hooks` next."""
        outcome = retrying.decide(job, payload, plan.policy, run)
        slot.keep_unsent(outcome)
        slot.count(_COUNTED_AS[outcome.kind], run.duration)
        self._capture.flush(job)
        fields, retry_in = self._fields(job, run.duration), round(outcome.delay, 3)
        if outcome.kind == "snooze":
            log.info("job.retrying", **fields, snoozed=True, retry_in=retry_in)
        elif outcome.kind == "retry":
            log.warning("job.retrying", **fields, retry_in=retry_in, **run.report._asdict())
        else:
            log.error("job.failed", **fields, **run.report._asdict())
        return outcome

    def has_hooks(self, outcome: Outcome) -> bool:
        return bool(Declared.on_failure) and outcome.kind != "snooze"

    def run_hooks(self, slot: Slot, job: Job, plan: Plan, run: FailedRun, outcome: Outcome) -> None:
        """They may block, so never on the event loop. Together they have as long as the job had."""
        slot.allow(plan.timeout)
        for hook in Declared.on_failure if self.has_hooks(outcome) else ():
            try:
                complete(hook(job, run.error, outcome.kind == "retry"))
            except BaseException as error:
                log.error("hook.failed", hook="on_failure", **job_fields(job), **describe(error)._asdict())

    def _fields(self, job: Job, duration: float) -> dict[str, object]:
        fields = job_fields(job)
        fields["duration_ms"] = int(duration * 1e6) / 1000
        if self._log_args:
            fields["args"] = job.all_arguments
        return fields
