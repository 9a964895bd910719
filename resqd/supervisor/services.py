"""The threads that deal with Redis beside the main loop, configured as one."""

import os
from collections.abc import Callable

from resqd.model import ids
from resqd.store import Server, tracking
from resqd.supervisor.children.table import ProcessTable
from resqd.supervisor.generation import Generation
from resqd.supervisor.inbox import Inbox
from resqd.supervisor.recovery.lease_check import LeaseCheck
from resqd.supervisor.threads.housekeeper import Housekeeper
from resqd.supervisor.threads.outage import Outage
from resqd.supervisor.threads.scheduler import Scheduler
from resqd.supervisor.threads.wakeup import Interest, Wakeup


class Services:
    def __init__(
        self, server: Server, outage: Outage, crew: ProcessTable, after_waking: Callable[[], None]
    ) -> None:
        self._server, self._outage, self._after_waking = server, outage, after_waking
        self._scheduler = Scheduler(
            server,
            outage,
            ids.worker_id(os.getpid(), "scheduler", 0, ["delayed"]),
            crew.run_dir.parent.parent,
        )
        self._inbox = Interest(Inbox(server, crew).check, tracking.inbox_keys(server, crew.daemon))
        self._wakeup: Wakeup | None = None
        self._lease_check = LeaseCheck(server, crew)
        self._housekeeper = Housekeeper(server, self._lease_check.request)

    def serve(self, generation: Generation) -> None:
        self._scheduler.schedules = generation.timers()
        self._lease_check.dead_after = generation.config.daemon.dead_after
        if self._wakeup:
            self._wakeup.stop()
        else:
            self._housekeeper.start()
        self._scheduler.wake()
        timers = Interest(self._scheduler.wake, *tracking.timer_keys(self._server))
        interests = [*generation.interests(self._server), timers, self._inbox]
        poll = generation.config.daemon.poll_interval
        self._wakeup = Wakeup(
            self._server, self._outage, interests, poll, self._after_waking, self._lease_check.request
        )

    def wind_down(self) -> None:
        """Wake-ups go on, so that a job can still be cancelled during a stop."""
        self._scheduler.stop()
        self._housekeeper.stop()

    def schedules(self) -> list[dict[str, object]]:
        return [timer.describe() for timer in self._scheduler.schedules]
