"""What becomes of each batch in a dead worker's lease. These are pure functions.

Recovery knows no policy, which may live in job code. It returns each job that was cut short to the head of
its queue, with how that happened in its metadata, and the next worker decides what that means.
"""

from typing import NamedTuple

from resqd.errors import DirtyExit, InvalidPayload, error_name
from resqd.ipc.slots import Cursor, Slot, State
from resqd.model import ids
from resqd.model.job import Job
from resqd.model.metadata import CRASHED, Interruption
from resqd.model.outcome import Outcome
from resqd.store.leases import Batch, Report
from resqd.wire import metadata
from resqd.wire.payload import parse_ends, read_job
from resqd.wire.records import UNREADABLE, ErrorReport, failure_record


class SlotSnapshot(NamedTuple):
    cursor: Cursor
    unsent: Outcome | None = None

    @classmethod
    def of(cls, slot: Slot) -> "SlotSnapshot":
        return cls(slot.cursor, slot.unsent() if slot.state >= State.UNSENT else None)


class Decision(NamedTuple):
    report: Report
    interrupted: list[Job] = []  # noqa: RUF012
    given_up: tuple[Job, ErrorReport] | None = None


def decide(
    worker: str, batch: Batch, snapshot: SlotSnapshot | None, cause: Interruption, daemon_died: bool = False
) -> Decision:
    """Without a snapshot, any job of the batch that is not settled may have been running."""
    if snapshot is None or snapshot.cursor.batch > batch.number:  # Ahead of its lease, so Redis lost writes.
        first, end = batch.settled, len(batch.payloads)
    elif snapshot.cursor.batch < batch.number:  # The lane never saw this batch.
        return Decision(Report(batch.lane))
    elif snapshot.unsent:
        return Decision(Report(batch.lane, snapshot.cursor.position, snapshot.unsent))
    else:
        first = snapshot.cursor.position
        end = first + (snapshot.cursor.state >= State.RUNNING)

    slot_file, first_lane = ids.slot_of(worker)
    payloads, jobs, needs_verdict = [], [], False
    for position, payload in enumerate(batch.payloads[first:end], first):
        fallback_id = ids.job_id(slot_file, first_lane + int(batch.lane), batch.number, position)
        try:
            job = read_job(parse_ends(payload), batch.queue, fallback_id)
        except InvalidPayload:
            if cause.kind == CRASHED:
                return _give_up(batch, position, Job(UNREADABLE, [], batch.queue, fallback_id), cause)
            payloads.append(payload)  # It will fail without running, whatever its history.
            continue
        earlier = job.metadata.interruption
        unjudged = earlier if earlier and earlier.is_failure else None
        if unjudged and cause.kind == CRASHED:
            return _give_up(batch, position, job, cause)
        kept = job.metadata._replace(
            id=job.id, deaths=job.metadata.deaths + daemon_died, interruption=unjudged or cause
        )
        needs_verdict |= position == first and (unjudged or cause).is_failure
        payloads.append(metadata.replace(payload, kept))
        jobs.append(job)
    return Decision(Report(batch.lane, first, None, payloads, needs_verdict), jobs)


def _give_up(batch: Batch, position: int, job: Job, cause: Interruption) -> Decision:
    """No worker can judge this payload, since reading it is what kills them."""
    error = ErrorReport.bounded(error_name(DirtyExit), f"{cause.reason} while reading the payload", [])
    record = failure_record(batch.payloads[position], job, error, cause.worker, is_readable=False)
    return Decision(Report(batch.lane, position, Outcome("fail", record)), given_up=(job, error))
