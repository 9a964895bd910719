"""Fires `[schedule.*]`. Every host tries each tick, and Redis lets exactly one succeed."""

import json
from dataclasses import replace

from resqd.api.pipeline import Target
from resqd.config.settings import Schedule
from resqd.config.ticks import next_tick
from resqd.logs import log
from resqd.model.delivery import Options
from resqd.model.description import JobDescription
from resqd.model.status import ScheduleStatus
from resqd.store import Server, schedules

_RECHECK = 30.0  # The longest that a timer sleeps, in case Redis's clock is changed meanwhile.


def is_stranded(schedule: Schedule, last: float, now: float) -> bool:
    """Whether the clock has gone back so far that the schedule should count from now.

    After a smaller step it waits for the clock, so that the tick which has just fired does not fire again.
    """
    return last > now and last - now > next_tick(schedule, last) - last


def target_of(name: str, schedule: Schedule, job: JobDescription) -> Target:
    """The job with its own options, and then the schedule's."""
    options = Options()
    if schedule.queue is not None:
        options["queue"] = schedule.queue
    if schedule.priority is not None:
        options["priority"] = schedule.priority
    target = Target.described(schedule.job, job).using(options)
    if schedule.overlap or target.delivery.unique:  # A unique job's own lock keeps its runs apart too.
        return target
    return replace(target.using({"unique": True}), lock_identity=f"schedule {name}")


class Timer:
    def __init__(self, name: str, schedule: Schedule, job: JobDescription) -> None:
        self._name, self._schedule, self._target = name, schedule, target_of(name, schedule, job)
        # A change to any of these makes it a new schedule, which does not fire for the past.
        self.key = json.dumps([name, schedule.job, schedule.cron, schedule.timezone, schedule.every])
        self.lock = self._target.fixed_lock
        self._tick: schedules.Tick | None = None
        self._due = self._try_at = 0.0

    def step(self, server: Server, now: float) -> float:
        """Returns the seconds until the next step. It is Redis's clock, not `now`, that says what is due."""
        if now >= self._try_at:
            tick = self._fire(server, self._tick) if self._tick else schedules.read(server, self.key)
            if is_stranded(self._schedule, tick.since, tick.now):
                tick = schedules.restart(server, self.key, tick)
            if not self._tick or tick.last != self._tick.last:
                self._due = next_tick(self._schedule, tick.since)
            self._tick, self._try_at = tick, now + min(self._due - tick.now, _RECHECK)
        return self._try_at - now

    def status(self) -> ScheduleStatus:
        schedule = self._schedule
        return ScheduleStatus(
            self._name,
            schedule.description,
            schedule.job,
            self._target.delivery.queue,
            schedule.cron,
            schedule.timezone,
            schedule.every,
            last_run=self._tick.last_run if self._tick else None,
            next_run=self._due or None,
        )

    def _fire(self, server: Server, last: schedules.Tick) -> schedules.Tick:
        target = self._target
        [request] = target.commands([self._schedule.args], server.suffix, one_by_one=True)
        tick = schedules.fire(server, self.key, last, self._due, request)
        if tick.result:
            log.info(
                f"schedule.{tick.result}", schedule=self._name, job=target.name, queue=target.delivery.queue
            )
        return tick
