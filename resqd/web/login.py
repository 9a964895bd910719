"""The password, and the guard against forged requests. Everything is closed unless it is opened here."""

import hmac
import os
import secrets
import time
from collections import deque
from datetime import timedelta
from pathlib import Path

from flask import Flask, abort, redirect, request, session
from flask.typing import ResponseReturnValue

from resqd.logs import log
from resqd.web.common import back, link, render

_OPEN = ("/metrics", "/healthz", "/static/style.css", "/static/icon.svg")  # The last two for the login page.
_MOST_ATTEMPTS, _ATTEMPT_SPAN = 10, 60.0


def install(app: Flask, password: str, state_dir: Path, port: int) -> None:
    app.config.update(
        # A new password ends every login. The salt keeps a cookie from being a way to guess it.
        SECRET_KEY=hmac.digest(_salt(state_dir / "web-salt"), password.encode(), "sha256"),
        SESSION_COOKIE_NAME=f"resqd-{port}",  # A browser shares cookies among a host's ports.
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=7),
    )
    refusals: deque[tuple[str | None, float]] = deque(maxlen=1000)

    @app.before_request
    def guard() -> ResponseReturnValue | None:
        if request.path in _OPEN:
            return None
        is_reading = request.method in ("GET", "HEAD")
        if not session.get("is_in") and request.path != "/login":
            return redirect(
                link("login", back=request.full_path.rstrip("?")) if is_reading else "/login", 303
            )
        token = session.setdefault("token", secrets.token_hex(16))
        if not is_reading and not _equal(request.form.get("token", ""), token):
            abort(403, "This form has expired, or came from another site. Reload the page and try again.")
        return None

    @app.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method != "POST":
            return render("login.html")
        client, now = request.remote_addr, time.monotonic()
        if sum(who == client and now - at < _ATTEMPT_SPAN for who, at in list(refusals)) >= _MOST_ATTEMPTS:
            return render("login.html", error="Too many attempts. Wait a minute."), 429
        if not _equal(request.form.get("password", ""), password):
            refusals.append((client, now))
            log.warning("web.login_refused", client=client)
            return render("login.html", error="That is not the password."), 401
        session.permanent = True
        session.update(is_in=True, token=secrets.token_hex(16))
        return back()

    @app.post("/logout")
    def logout() -> ResponseReturnValue:
        session.clear()
        return redirect("/login", 303)


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _salt(file: Path) -> bytes:
    """Kept in the state folder, so that logins outlast this process."""
    with open(os.open(file, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as stored:
        if not (salt := stored.read()):
            stored.write(salt := os.urandom(32))
    return salt
