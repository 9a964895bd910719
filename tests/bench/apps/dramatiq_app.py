import logging

import body
import dramatiq
from dramatiq.brokers.redis import RedisBroker


class LogEachJob(dramatiq.Middleware):
    """Dramatiq has no such line of its own, short of debug level."""

    def after_process_message(self, _broker, message, **_):
        work.logger.info("done %s %s", message.actor_name, message.message_id)


broker = RedisBroker(url=body.URL)
if body.LOG_LEVEL == "INFO":
    broker.add_middleware(LogEachJob())
logging.getLogger().setLevel(body.LOG_LEVEL)
dramatiq.set_broker(broker)
work = dramatiq.actor(body.work)
enqueue = work.send


def enqueue_many(arguments, _priority):
    for argument in arguments:  # its group() is this same loop
        enqueue(argument)
