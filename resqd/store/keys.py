"""Every key name. Scripts see the same names as `KEY.<name>`; one that ends in a colon is a prefix."""


class Keys:
    def __init__(self, namespace: str) -> None:
        name = namespace.removesuffix(":")
        self.namespace = shared = name and f"{name}:"
        own = f"{shared}resqd:"

        # Resque's keys, shared with every other implementation.
        self.queues = f"{shared}queues"  # set of names
        self.queue = f"{shared}queue:"  # list, or sorted set for priorities
        self.failed = f"{shared}failed"  # list of records
        self.workers = f"{shared}workers"  # set of ids
        self.worker = f"{shared}worker:"  # the running job
        self.worker_started_end = ":started"  # after that key: when the worker started
        self.heartbeats = f"{shared}workers:heartbeat"  # hash by id
        self.processed_count = f"{shared}stat:processed"  # also :<id>
        self.failed_count = f"{shared}stat:failed"  # also :<id>
        self.pause_all = f"{shared}pause-all-workers"

        # resque-scheduler's keys, and the locks of other schedulers.
        self.delayed = f"{shared}delayed:"  # list for each second
        self.delayed_seconds = f"{shared}delayed_queue_schedule"  # sorted set
        self.delayed_index = f"{shared}timestamps:"  # set for each entry
        self.delayed_in_index = "delayed:"  # how those sets name a second's list
        self.ruby_scheduler_start = f"{shared}{name}:"  # Ruby repeats the namespace, and may add a prefix.
        self.ruby_scheduler_end = ":resque_scheduler_master_lock"
        self.ruby_scheduler = f"{shared}{name}{self.ruby_scheduler_end}"
        self.node_scheduler = f"{shared}resque_scheduler_leader_lock"

        # resqd's own. The digit is the version of the value's format.
        self.daemons = f"{own}1:daemons"  # sorted set: id by the time at which it counts as dead
        self.daemon = f"{own}1:daemon:"  # hash: beat, since, dead_after, status
        self.leases = f"{own}1:leases:"  # set of worker ids for each daemon
        self.lease = f"{own}1:lease:"  # hash for each worker; see lib/lease.lua
        self.shown_lanes = f"{own}1:shown-lanes:"  # hash for each worker: the ids of its lanes that are shown
        self.shown = f"{own}1:shown:"  # resqd's summary of the job that each of those lanes is running
        self.verdicts = f"{own}1:verdicts"  # set of hints at jobs that crashed; see lib/verdicts.lua
        self.soloist = f"{own}1:soloist"  # the worker whose turn it is to run suspect jobs alone
        self.inbox = f"{own}1:inbox:"  # list of requests for each daemon
        self.reply = f"{own}1:reply:"  # the answer to one request
        self.waiting = f"{own}1:waiting"  # sorted set of retries by due time; see lib/waiting.lua
        self.latest_delay = f"{own}1:latest-delay"  # sorted set of one: when the latest delay there began
        self.gaps = f"{own}1:gaps"  # hash: the open gaps in the failed list; see lib/gaps.lua
        self.parked = f"{own}1:parked"  # list of what a key of the wrong type would not take
        self.schedules = f"{own}1:schedules"  # hash: the time of each schedule's last tick
        self.schedule_runs = f"{own}1:schedule-runs"  # hash: when each schedule last enqueued its job
        self.scheduler_locks = f"{own}1:scheduler-locks"  # set: the keys of Ruby's locks that have a prefix
        self.unique = f"{own}1:unique:"  # the token of the job that holds each lock
        self.any_unique = f"{own}1:any-unique"  # exists while there may be locks
        self.holders = f"{own}1:holders"  # hash: each lock holder's expiry and queue; see lib/unique.lua
        self.holders_in = f"{own}1:holders:"  # set of lock holders for each queue
        self.locked_queues = f"{own}1:locked-queues"  # set of the queues that have lock holders
        self.plugin_locks = f"{own}1:plugin-locks"  # exists while other Resques' uniqueness locks are about
        self.paused = f"{own}1:paused"  # set of queue names
        self.running = f"{own}1:running:"  # set of lanes for each queue with max_running
        self.starts = f"{own}1:starts:"  # list of recent start times for each queue with a rate
        self.expiries = f"{own}1:expiries"  # sorted set of short-lived keys; see lib/expiry.lua
        self.nothing = f"{own}nothing"  # never exists; see lib/write.lua
