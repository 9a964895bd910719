"""Failure records, as any Resque writes them."""

import json


def record(job="Note", *args, **changes):
    fields = {
        "failed_at": "2027/01/02 03:48:46 UTC",
        "payload": {"class": job, "args": args},
        "exception": "ValueError",
        "error": "bad",
        "backtrace": ["app.py:1:in `run'"],
        "worker": "app1:1:default",
        "queue": "default",
    }
    return json.dumps(fields | changes, separators=(",", ":"))


def fail(redis, *records):
    redis.client.rpush("resque:failed", *records)
