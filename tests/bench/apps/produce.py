"""`python produce.py APP MANNER COUNT` enqueues with that app's client, and prints the seconds it took."""

import importlib
import sys
import time

import body


def singly(app, count):
    for n in range(count):
        app.enqueue(n)


def by_priority(count):
    numbers = range(count // (body.PRIORITIES or 1))
    return [(numbers, priority) for priority in range(1, body.PRIORITIES + 1) or [None]]


def bulk(app, count):
    for numbers, priority in by_priority(count):
        app.enqueue_many(numbers, priority)


def pause(n):
    return 0.005 + n * 7 % 10 / 1000  # uneven, so as not to fall in step with a poller


def trickle(app, count):
    for n in range(count):
        time.sleep(pause(n))
        app.enqueue(time.monotonic())


if __name__ == "__main__":
    module, manner, count = sys.argv[1:]
    app = importlib.import_module(module)
    began = time.monotonic()
    globals()[manner](app, int(count))
    print(time.monotonic() - began)
