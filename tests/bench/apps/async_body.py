"""The jobs of body.py as coroutines. Run as a program, this is the bare asyncio loop."""

import asyncio
import os
import sys
from functools import cache

import body

if body.NAME == "fetch":
    HTTP_URL = os.environ["BENCH_HTTP_URL"]
    sys.path.append(os.environ["BENCH_HTTP_CLIENT"])
    import aiohttp


async def noop(argument):
    body.noop(argument)


async def burn(argument):
    body.burn(argument)


async def stamp(since):
    body.stamp(since)


async def nap(argument):
    await asyncio.sleep(body.WAIT)
    body.noop(argument)


@cache
def session():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True)


async def fetch(argument):
    async with session().get(HTTP_URL) as response:
        await response.read()
    body.noop(argument)


work = globals()[body.NAME]


async def main():
    async def repeat():
        while True:
            await work(0)

    await asyncio.gather(*(repeat() for _ in range(body.AT_ONCE)))


if __name__ == "__main__":
    asyncio.run(main())
