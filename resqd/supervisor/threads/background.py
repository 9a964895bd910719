"""The threads that deal with Redis beside the main loop, configured as one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from resqd.store import Server, daemons, tracking
from resqd.supervisor.generation import Generation
from resqd.supervisor.threads.executor import RedisExecutor
from resqd.supervisor.threads.heartbeat import Heartbeat
from resqd.supervisor.threads.housekeeper import Housekeeper
from resqd.supervisor.threads.interests import Interest, PoolInterest
from resqd.supervisor.threads.scheduler import Scheduler
from resqd.supervisor.threads.timer import Timer
from resqd.supervisor.threads.wakeup import Orders, Wakeup


@dataclass
class Background:
    server: Server
    daemon: str
    heartbeat: Heartbeat
    scheduler: Scheduler
    wakeup: Wakeup
    housekeeper: Housekeeper
    executor: RedisExecutor
    check_inbox: Callable[[], None]
    _has_served: bool = False

    def serve(self, generation: Generation) -> None:
        config, server = generation.config, self.server
        self.heartbeat.dead_after = config.daemon.dead_after
        self.scheduler.schedules = [
            Timer(name, schedule, generation.review.describe(schedule.job))
            for name, schedule in config.schedule.items()
        ]
        self.scheduler.wake()
        interests = [
            *(PoolInterest(server, config, pool.name, pool.link) for pool in generation.pools),
            Interest(self.scheduler.wake, *tracking.timer_keys(server)),
            Interest(self.check_inbox, tracking.inbox_keys(server, self.daemon)),
        ]
        self.wakeup.follow(Orders(interests, config.daemon.poll_interval))
        if self._has_served:  # The thread is waiting for a notice, so give it one.
            self.executor.submit(partial(daemons.nudge, server, self.daemon))
        self._has_served = True

    def wind_down(self) -> None:
        """Wake-ups go on, so that a job can still be cancelled during a stop."""
        self.scheduler.stop()
        self.housekeeper.stop()
