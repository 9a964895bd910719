import async_body
import body
from streaq import Worker

worker = Worker(
    body.URL,
    concurrency=body.AT_ONCE,
    priorities=[str(n + 1) for n in range(body.PRIORITIES)],
    anyio_kwargs={"use_uvloop": True},
)
work = worker.task(name="work", ttl=0, silent=body.LOG_LEVEL != "INFO")(async_body.work)  # No result is kept.
enqueue = work.enqueue


def connected():
    return worker


async def enqueue_many(arguments, priority):
    tasks = [enqueue(argument).start(priority=priority and str(priority)) for argument in arguments]
    await worker.enqueue_many(tasks)
