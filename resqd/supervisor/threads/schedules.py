"""Fires `[schedule.*]`. Every host tries each tick, and Redis lets exactly one succeed."""

import json
from typing import Any

from resqd.config.settings import Schedule
from resqd.config.ticks import next_tick
from resqd.logs import log
from resqd.model.delivery import Delivery
from resqd.store import Server, schedules
from resqd.store.queues import Destination

_RECHECK = 30.0  # In case Redis's clock is set.


def is_stranded(schedule: Schedule, last: float, now: float) -> bool:
    """Whether the clock has gone back so far that the schedule should count from now.

    After a smaller step it waits for the clock, so that the tick which has just fired does not fire again.
    """
    return last > now and last - now > next_tick(schedule, last) - last


class Timer:
    def __init__(self, name: str, schedule: Schedule, queue: str) -> None:
        self.name, self._schedule = name, schedule
        # A change to any of these makes it a new schedule, which does not fire for the past.
        self.key = json.dumps([name, schedule.job, schedule.cron, schedule.timezone, schedule.every])
        self._delivery = Delivery(
            queue, schedule.priority, unique=not schedule.overlap, identity=f"schedule {name}"
        )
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

    def describe(self) -> dict[str, Any]:
        schedule, tick = self._schedule, self._tick
        return {
            "name": self.name,
            "description": schedule.description,
            "job": schedule.job,
            "queue": self._delivery.queue,
            "cron": schedule.cron,
            "timezone": schedule.timezone,
            "every": schedule.every,
            "last_run": tick and tick.last_run,
            "next_run": self._due or None,
        }

    def _fire(self, server: Server, last: schedules.Tick) -> schedules.Tick:
        schedule, delivery = self._schedule, self._delivery
        to = Destination.of(delivery.queue, delivery.priority, server.suffix)
        [payload] = delivery.payloads(schedule.job, [schedule.args])
        lock_for = None if schedule.overlap else delivery.unique_for
        tick = schedules.fire(server, self.key, last, self._due, to.with_payload(payload), lock_for)
        if tick.result:
            log.info(f"schedule.{tick.result}", schedule=self.name, job=schedule.job, queue=delivery.queue)
        return tick
