import asyncio
from contextlib import asynccontextmanager

import async_body
import body
from taskiq_redis import RedisStreamBroker

# A fresh process would strand whatever else it had read, until the idle timeout.
READ_TOGETHER = 1 if body.FRESH_PROCESS else 100

# It has no result backend, and so keeps no results.
broker = RedisStreamBroker(
    body.URL, xread_count=READ_TOGETHER, max_connection_pool_size=body.CONNECTIONS, timeout=None
)
enqueue = broker.task("work")(async_body.work).kiq


@asynccontextmanager
async def connected():
    await broker.startup()
    yield
    await broker.shutdown()


async def enqueue_many(arguments, _priority):
    await asyncio.gather(*map(enqueue, arguments))  # It has no call for many.
