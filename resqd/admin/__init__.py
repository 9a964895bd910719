"""Looking at and changing what is in Redis. The commands, the metrics and the dashboard all use this."""

from resqd.admin.admin import Admin, Cancellation
from resqd.admin.daemons import Daemon, Pool, Reload, Schedule
from resqd.admin.entries import DelayedJob, Entry, Failure
from resqd.admin.failed import Group
from resqd.admin.filter import Filter
from resqd.admin.queues import Queue
from resqd.admin.status import Status, Totals
from resqd.admin.sweep import Change, Progress
from resqd.admin.workers import RunningJob, Worker

__all__ = [
    "Admin",
    "Cancellation",
    "Change",
    "Daemon",
    "DelayedJob",
    "Entry",
    "Failure",
    "Filter",
    "Group",
    "Pool",
    "Progress",
    "Queue",
    "Reload",
    "RunningJob",
    "Schedule",
    "Status",
    "Totals",
    "Worker",
]
