"""The web process, which the supervisor starts. Nothing that happens here touches a job."""

import json
import logging
import os
import signal
import socket
from pathlib import Path
from typing import Any, NoReturn

from resqd import config, ipc
from resqd.errors import ConfigError
from resqd.ipc.channel import Channel
from resqd.logs import render
from resqd.logs.tracebacks import describe, report
from resqd.system import processes

_NICENESS = 10
_THREADS = 8


def main() -> NoReturn:
    with open(ipc.SPEC_FD, "rb") as file:
        spec = json.load(file)
    processes.die_with(spec["supervisor"])
    processes.set_title("resqd: web")
    os.nice(_NICENESS)
    for number in ipc.CONTROL_SIGNALS:  # These are for the supervisor, but may be sent to every process.
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    try:
        _serve(spec)
    except BaseException as error:
        report(Channel(socket.socket(fileno=ipc.CHANNEL_FD)), error)
    os._exit(1)


def _serve(spec: dict[str, Any]) -> None:
    loaded = config.parse(spec["table"], Path(spec["file"]))
    assert loaded.web
    render.configure(loaded.log.level, spec["log_style"], lambda line: os.write(ipc.LOG_FD, line))
    logging.basicConfig(level=logging.ERROR, handlers=[_Handler()])
    try:
        import waitress

        from resqd.web.app import create_app
    except ModuleNotFoundError as error:
        raise ConfigError(f"[web] needs the module {error.name}; install resqd[web]") from None

    host, port = loaded.web.listen
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise ConfigError(f"web.listen: cannot listen on {host}:{port}: {error.strerror}") from None
    port = listener.getsockname()[1]
    app = create_app(loaded, Path(spec["control_socket"]), port)
    render.log.info("web.listening", host=host, port=port, dashboard=bool(loaded.web.password_file))
    waitress.serve(app, sockets=[listener], threads=_THREADS, ident="resqd", max_request_body_size=2**16)


class _Handler(logging.Handler):
    """Brings Flask's and waitress's errors into the log."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        render.log.error(
            "web.error", message=record.getMessage(), **describe(error)._asdict() if error else {}
        )
