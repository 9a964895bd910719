import body

import resqd

if body.COROUTINES:
    from async_body import work
else:
    from body import work

resqd.job("work")(work)
client = resqd.Client(body.URL)


def enqueue(argument):
    client.enqueue("work", argument, queue="default")


def enqueue_many(arguments, priority):
    client.enqueue_many("work", ([argument] for argument in arguments), queue="default", priority=priority)
