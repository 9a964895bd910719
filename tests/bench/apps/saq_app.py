import asyncio
import logging
from contextlib import aclosing

import async_body
import body
import uvloop
from redis.asyncio import BlockingConnectionPool, Redis
from saq import Worker
from saq.queue.redis import RedisQueue

# Left alone, it opens a connection for each job at once, which is more than Redis accepts.
pool = BlockingConnectionPool.from_url(body.URL, max_connections=body.CONNECTIONS, timeout=None)
queue = RedisQueue(Redis(connection_pool=pool))


async def work(_context, *, argument):
    await async_body.work(argument)


def connected():
    return aclosing(pool)


def enqueue(argument):
    return queue.enqueue("work", argument=argument, ttl=-1)  # It keeps no finished job.


async def enqueue_many(arguments, _priority):
    await asyncio.gather(*map(enqueue, arguments))  # Its map() does this, and then waits for results.


if __name__ == "__main__":
    # Started here rather than by `saq`, which has no option for uvloop.
    logging.basicConfig(level=body.LOG_LEVEL)
    uvloop.run(Worker(queue, [work], concurrency=body.AT_ONCE).start())
