"""What pages and actions share."""

import re
from typing import Any
from urllib.parse import parse_qsl, urlencode

from flask import abort, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from resqd.admin import Admin, Filter
from resqd.model import display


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
    given = {
        name: value for name, value in query().items() if value.strip() or name in ("job", "exception", "ref")
    }
    try:
        return Filter.parse(given | ({"search": given["search"].strip()} if "search" in given else {}))
    except ValueError as error:
        abort(400, f"since: {error}")


def back() -> ResponseReturnValue:
    """To where the form says, if that is on this site."""
    target = request.form.get("back", "")
    return redirect(target if re.fullmatch(r"/(?![/\\])[!-~]*", target) else "/", 303)
