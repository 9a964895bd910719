"""The dashboard's buttons. Each is a POST, which `login` has checked."""

from collections.abc import Callable
from functools import partial

from flask import Blueprint, abort, flash, request
from flask.typing import ResponseReturnValue

from resqd.admin import Change, Filter
from resqd.logs import log
from resqd.model import display
from resqd.web.common import admin, back, chosen, query, required

actions = Blueprint("actions", __name__)


@actions.post("/pause")
def pause() -> ResponseReturnValue:
    admin().queues.pause(queue := query().get("queue"))
    return _done(f"Paused {queue or 'all queues'}.")


@actions.post("/resume")
def resume() -> ResponseReturnValue:
    admin().queues.resume(queue := query().get("queue"))
    return _done(f"Resumed {queue or 'all queues'}.")


@actions.post("/cancel")
def cancel() -> ResponseReturnValue:
    done = admin().cancel(required("id"))
    return _done(f"Cancelled {done.job.job}." + ("" if done.has_stopped else " It has not stopped yet."))


@actions.post("/queue/remove")
def remove_queued() -> ResponseReturnValue:
    return _change(partial(admin().queues.remove, required("queue")), "Removed", "job", ignoring="queue")


@actions.post("/failed/retry")
def retry() -> ResponseReturnValue:
    return _change(admin().failed.retry, "Retried", "failure")


@actions.post("/failed/remove")
def remove_failed() -> ResponseReturnValue:
    return _change(admin().failed.remove, "Removed", "failure")


@actions.post("/delayed/run")
def run_delayed() -> ResponseReturnValue:
    return _change(admin().delayed.run, "Enqueued", "job")


@actions.post("/delayed/remove")
def remove_delayed() -> ResponseReturnValue:
    return _change(admin().delayed.remove, "Removed", "job")


def _change(act: Callable[[Filter], Change], verb: str, noun: str, ignoring: str = "") -> ResponseReturnValue:
    where = Filter(**{name: value for name, value in vars(chosen()).items() if name != ignoring})
    if not where and "all" not in query():
        abort(400, "A bulk change needs a filter, or all=1.")
    done = act(where)
    left = f" Left {done.skipped:,}: unreadable, or retried by resque-web already." if done.skipped else ""
    return _done(f"{verb} {display.count(done.count, noun)}.{left}")


def _done(words: str) -> ResponseReturnValue:
    # The address is left out, since a search may hold personal data.
    log.info("web.action", action=request.path, result=display.clip(words), client=request.remote_addr)
    flash(display.clip(words))
    return back()
