"""The ticks that hosts share."""

from resqd.config import read_section
from resqd.config.settings import Redis
from resqd.store import Server, schedules
from resqd.store.queues import Destination, Enqueue


def test_a_host_that_drops_a_schedule_costs_the_others_no_tick(redis):
    server = Server(read_section(Redis, {"url": redis.url}))
    tick = schedules.read(server, "key")
    schedules.forget(server, "key")
    assert (
        schedules.fire(
            server, "key", tick, tick.now, Enqueue("enqueue_each", Destination("q", None), [b"{}"])
        ).result
        == "fired"
    )
