"""What the daemons say about themselves."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from resqd.errors import Error
from resqd.ipc import control, messages
from resqd.model.status import DaemonStatus
from resqd.store import Server, daemons

_SILENT_AFTER = 7.0  # Three heartbeats.


def ask_local(file: Path | None, at: Path | None = None) -> DaemonStatus | None:
    """The daemon on this host with that config file, or at that control socket. It needs no Redis."""
    with suppress(Error):
        return control.ask(file, messages.Status(), timeout=2, at=at).status
    return None


def read_all(server: Server, local: DaemonStatus | None) -> list[DaemonStatus]:
    """Every daemon's last heartbeat, but for `local`, whose own answer is fresher."""
    found = {
        one.id: replace(one, state="silent") if one.silence > _SILENT_AFTER else one
        for one in daemons.statuses(server)
    }
    return sorted((found | ({local.id: local} if local else {})).values(), key=lambda daemon: daemon.id)
