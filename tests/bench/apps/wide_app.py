import time

import body

import resqd

noop = resqd.job("noop")(body.noop)
stamp = resqd.job("stamp")(body.stamp)


@resqd.job("sleep")
def sleep(seconds):
    if seconds:
        time.sleep(seconds)
    body.noop(seconds)


@resqd.job("fail")
def fail(n):
    body.noop(n)
    raise ValueError(n)


@resqd.job("coroutine")
async def coroutine(n):
    body.noop(n)


@resqd.job("WelcomeJob")
def welcome(user, speed, day, *, locale):
    body.noop(user)
