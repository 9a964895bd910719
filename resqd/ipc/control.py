"""Where a daemon keeps its state, and how commands find it there and talk to it."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from resqd import config
from resqd.errors import ConfigError, Error
from resqd.ipc.channel import Channel
from resqd.ipc.messages import Message, Reply, Stop

SYSTEM_STATE = Path("/var/lib")


class NotRunning(Error):
    """No daemon that this user may reach runs with that config file."""


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


def socket_name(file: Path) -> str:
    """It names the config file, so a command can look in several folders and never reach the wrong daemon."""
    return f"control-{digest(file)}"


def user_state() -> Path:
    """The folder that holds this user's state folders, and links to those that are elsewhere."""
    if base := os.environ.get("XDG_STATE_HOME"):
        return Path(base, "resqd")
    home = os.path.expanduser("~")
    if os.access(home, os.W_OK):
        return Path(home, ".local/state/resqd")
    return Path(f"/var/tmp/resqd-{os.getuid()}")  # Containers often run as a user without a home.


def chosen_state(loaded: config.Config) -> Path | None:
    """The state folder that the config or systemd names, if either does."""
    from_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    return loaded.daemon.state_dir or (Path(from_systemd) if from_systemd else None)


@contextmanager
def short_path(path: Path) -> Iterator[str]:
    """A socket's address may have only 107 bytes, however deep its folder is."""
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def ask(file: Path | None, request: Message, timeout: float | None = None, at: Path | None = None) -> Reply:
    """Send a request to the daemon that runs with this config file, or listens `at`, and await its answer."""
    with _connect(file, at) as link:
        link.settimeout(timeout)
        channel = Channel(link)
        channel.send(request)
        try:
            reply = channel.wait()
            while isinstance(request, Stop) and channel.wait():  # The stream ends when the daemon has exited.
                pass
        except TimeoutError:
            raise Error(f"the daemon did not answer within {timeout:g}s") from None
        except ValueError as error:
            raise Error(f"the daemon's answer is {error}") from None
    if not isinstance(reply, Reply):
        raise Error("the daemon exited without answering")
    return reply


def _connect(file: Path | None, at: Path | None) -> socket.socket:
    links, refused = {}, None
    for path in [at] if at else _candidates(file):
        link = socket.socket(socket.AF_UNIX)
        try:
            with short_path(path) as address:
                link.connect(address)
            links[path.resolve()] = link
        except OSError as error:
            link.close()
            refused = path.parent if isinstance(error, PermissionError) else refused
    if len(links) > 1:
        folders = " and ".join(str(path.parent) for path in links)
        raise Error(f"several daemons run with this configuration, in {folders}; signal one by its pid")
    if links:
        return links.popitem()[1]
    if refused:
        raise NotRunning(f"permission denied for {refused}; run this as root, or as the daemon's user")
    raise NotRunning(f"no daemon is running with {file or 'the default configuration'}")


def _candidates(file: Path | None) -> set[Path]:
    """The socket is in the folder that this config names, or where daemons keep theirs by default."""
    folders = [*user_state().glob("*"), *SYSTEM_STATE.glob("resqd*")]
    with suppress(ConfigError):  # A daemon must stay reachable while its file is broken.
        folders += filter(None, [chosen_state(config.load(file))])
    return {folder / socket_name(file or config.DEFAULT_FILE) for folder in folders}
