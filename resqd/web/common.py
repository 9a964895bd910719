"""What pages and actions share."""

import re
import time
from typing import Any
from urllib.parse import parse_qsl, urlencode

from flask import abort, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from resqd.admin import Admin, Filter
from resqd.model import display, units


def admin() -> Admin:
    found: Admin = current_app.extensions["admin"]
    return found


def render(template: str, **values: Any) -> bytes:
    page = render_template(template, show=display, link=link, query=query(), **values)
    return page.encode(errors="backslashreplace")  # What is in Redis need not be UTF-8.


def link(endpoint: str, /, **parameters: object) -> str:
    """With `query`, this carries any name there and back, even one that is not valid text."""
    given = {name: value for name, value in parameters.items() if value is not None}
    return f"{url_for(endpoint)}?{urlencode(given, errors='surrogatepass')}".rstrip("?")


def query() -> dict[str, str]:
    try:
        return dict(parse_qsl(request.query_string.decode(), keep_blank_values=True, errors="surrogatepass"))
    except ValueError:
        return {}


def required(name: str) -> str:
    return query().get(name) or abort(400, f"The address has no {name}.")


def chosen() -> Filter:
    """The filter in the address. An empty job or exception stands for unreadable records."""
    given = query()
    try:
        since = time.time() - units.duration(given["since"]) if given.get("since") else None
    except ValueError as error:
        abort(400, f"since: {error}")
    return Filter(
        ref=given.get("ref"),
        job=given.get("job"),
        exception=given.get("exception"),
        queue=given.get("queue") or None,
        search=given.get("search", "").strip() or None,
        since=since,
    )


def back() -> ResponseReturnValue:
    """To where the form says, if that is on this site."""
    target = request.form.get("back", "")
    return redirect(target if re.fullmatch(r"/(?![/\\])[!-~]*", target) else "/", 303)
