"""Puts the web application together."""

from pathlib import Path

from flask import Flask, Response

from resqd.admin import Admin
from resqd.config import Config, read_secret
from resqd.web import actions, login, metrics, pages
from resqd.web.history import History

# No inline script or style, so text that slipped through as markup could still do nothing.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def create_app(config: Config, control_socket: Path, port: int) -> Flask:
    admin = Admin.from_settings(config.redis, config.file, control_socket)
    password_file = config.web.password_file if config.web else None
    app = Flask(__name__, static_folder="static" if password_file else None)
    app.after_request(_protect)
    metrics.install(app, admin)
    if password_file:
        app.extensions.update(admin=admin, history=History(admin))
        login.install(app, read_secret(password_file), control_socket.parent, port)
        app.register_blueprint(pages.pages)
        app.register_blueprint(actions.actions)
    return app


def _protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
