"""The dashboard's pages. None of them changes anything."""

import threading
from collections.abc import Iterable
from itertools import islice
from typing import Any

from flask import Blueprint, abort, current_app, g, request, session
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from resqd.admin import Filter
from resqd.errors import Error, StoreError
from resqd.web.common import admin, chosen, query, render, required

pages = Blueprint("pages", __name__)

_PAGE = 50
_RECENT = 2000  # Failures that can be grouped while a page loads.
_summing = threading.Semaphore(2)  # Long reads must leave threads for /healthz and /metrics.


@pages.before_request
def read_status() -> None:
    g.status = admin().status()
    if g.status.totals is None:
        abort(503, "Redis cannot be read. This page comes back by itself.")


@pages.app_errorhandler(Error)
@pages.app_errorhandler(HTTPException)
def explain(error: Error | HTTPException) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        code, message = error.code or 500, error.description
    else:
        code, message = 503 if isinstance(error, StoreError) else 409, str(error)
    if not session.get("is_in"):
        return render("login.html", error=message), code
    return render(
        "error.html", code=code, message=message, is_live=code == 503 and request.method == "GET"
    ), code


@pages.get("/")
def overview() -> bytes:
    return render(
        "overview.html",
        samples=current_app.extensions["history"].samples(),
        running=admin().workers.running(),
        groups=admin().failed.summary(newest=_RECENT),
        recent=_RECENT,
    )


@pages.get("/queues")
def queues() -> bytes:
    search = query().get("search", "").strip().lower()
    return render("queues.html", **_page(queue for queue in g.status.queues if search in queue.name.lower()))


@pages.get("/queue")
def queue() -> bytes:
    name = required("queue")
    found = next((one for one in g.status.queues if one.name == name), None) or abort(404, "No such queue.")
    return render("queue.html", queue=found, **_page(admin().queues.find(name, chosen())))


@pages.get("/running")
def running() -> bytes:
    workers = admin().workers.all()
    others = [worker for worker in workers if not worker.daemon]
    return render("running.html", others=others, **_page(admin().workers.running()))


@pages.get("/stack")
def stack() -> bytes:
    jobs = admin().workers.running(required("id")) or abort(404, "That job is no longer running.")
    return render("stack.html", job=jobs[0], frames=admin().workers.stack(required("id")))


@pages.get("/failed")
def failed() -> bytes:
    groups = admin().failed.summary(chosen(), newest=_RECENT)
    is_partial = g.status.totals.failed > _RECENT
    return render(
        "failed.html",
        groups=groups,
        is_partial=is_partial,
        recent=_RECENT,
        **_page(admin().failed.find(chosen())),
    )


@pages.get("/failed/groups")
def groups() -> bytes:
    """The failed page fetches this, once it has shown the groups among recent failures."""
    if not _summing.acquire(timeout=1):
        abort(503, "Other summaries are being made.")
    try:
        return render("groups.html", groups=admin().failed.summary(chosen()), is_partial=False)
    finally:
        _summing.release()


@pages.get("/failure")
def failure() -> bytes:
    found = next(admin().failed.find(Filter(ref=required("ref"))), None)
    return render("failure.html", failure=found or abort(404, "That failure has been retried or removed."))


@pages.get("/delayed")
def delayed() -> bytes:
    return render("delayed.html", schedules=admin().schedules(), **_page(admin().delayed.find(chosen())))


def _page(items: Iterable[object]) -> dict[str, Any]:
    number = min(max(request.args.get("page", 1, int), 1), 10**6)
    found = list(islice(items, (number - 1) * _PAGE, number * _PAGE + 1))
    return {"rows": found[:_PAGE], "page": number, "has_more": len(found) > _PAGE}
