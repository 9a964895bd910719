import body
from huey import PriorityRedisHuey, RedisHuey

huey = (PriorityRedisHuey if body.PRIORITIES else RedisHuey)(url=body.URL, results=False)
enqueue = huey.task()(body.work)


def enqueue_many(arguments, priority):
    for argument in arguments:  # its map() is this same loop
        enqueue(argument, priority=priority)
