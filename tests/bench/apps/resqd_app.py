import body

import resqd

work = resqd.job("work")(body.work)
client = resqd.Client(body.URL)


def enqueue(argument):
    client.enqueue("work", argument, queue="default")


def enqueue_many(arguments, priority):
    client.enqueue_many("work", ([argument] for argument in arguments), queue="default", priority=priority)
