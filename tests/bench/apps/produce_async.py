"""produce.py for an app whose client is asynchronous."""

import asyncio
import importlib
import sys
import time

import produce
import uvloop

TOGETHER = 1000


async def singly(app, count):
    for n in range(count):
        await app.enqueue(n)


async def bulk(app, count):
    for numbers, priority in produce.by_priority(count):
        for first in range(0, len(numbers), TOGETHER):
            await app.enqueue_many(numbers[first : first + TOGETHER], priority)


async def trickle(app, count):
    for n in range(count):
        await asyncio.sleep(produce.pause(n))
        await app.enqueue(time.monotonic())


async def main(module, manner, count):
    app = importlib.import_module(module)
    async with app.connected():
        began = time.monotonic()
        await globals()[manner](app, int(count))
        print(time.monotonic() - began)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
