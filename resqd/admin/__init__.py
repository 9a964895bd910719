"""Looking at and changing what is in Redis. The commands, the metrics and the dashboard all use this."""

from resqd.admin.admin import Admin, Cancellation
from resqd.admin.entries import DelayedJob, Entry, Failure
from resqd.admin.failed import Group
from resqd.admin.filter import Filter
from resqd.admin.queues import Queue
from resqd.admin.status import Status, Totals
from resqd.admin.sweep import Change, Progress
from resqd.admin.workers import RunningJob, Worker
from resqd.model.status import DaemonStatus, PoolStatus, ReloadStatus, ScheduleStatus

__all__ = [
    "Admin",
    "Cancellation",
    "Change",
    "DaemonStatus",
    "DelayedJob",
    "Entry",
    "Failure",
    "Filter",
    "Group",
    "PoolStatus",
    "Progress",
    "Queue",
    "ReloadStatus",
    "RunningJob",
    "ScheduleStatus",
    "Status",
    "Totals",
    "Worker",
]
