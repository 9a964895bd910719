"""Notices of writes to keys, by any producer, through CLIENT TRACKING.

Reading a key arms one notice of its next change. One connection reads, and another stays
subscribed: a single one would lose the notices that arrive while it is unsubscribed to read.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from redis.exceptions import RedisError, ResponseError

from resqd.model.queue_names import base_name
from resqd.store import connection, plugin_locks, queues
from resqd.store.server import Argument, Server, text

_STEP = 2000  # Keys to a script call.


class Tracker:
    FLUSHED = ""  # Among the changed keys, this says that all were deleted.

    def __init__(self, server: Server) -> None:
        self._server = server
        self._reader = connection.connect(server.settings)
        self._listener = connection.connect(server.settings)
        self._unanswered_pings = 0
        self.names_key = server.keys.queues
        self.refusal: str | None = None  # Why there will be no notices, if so.
        with self._errors("CLIENT TRACKING"):
            try:
                listener_id = _call(self._listener, "CLIENT", "ID")
                # A Ruby scheduler's lock cannot be read before its name is known, so hear of all like it.
                watch = "BCAST", "PREFIX", server.keys.ruby_scheduler_start
                _call(self._listener, "CLIENT", "TRACKING", "ON", "REDIRECT", listener_id, *watch)
                _call(self._listener, "SUBSCRIBE", "__redis__:invalidate")
                _call(self._reader, "CLIENT", "TRACKING", "ON", "REDIRECT", listener_id)
            except ResponseError as error:
                self.refusal = str(error)

    def arm(self, keys: Collection[str]) -> bool:
        """Returns whether any of the keys exists."""
        return bool(keys and self._read("EXISTS", *keys))

    def arm_queue_names(self) -> list[str]:
        return queues.names(self._server, self._read)

    def changes(self, timeout: float, armed: Iterable[str]) -> list[str]:
        """Wait for one notice, and return the keys in it. A flush changes all that are `armed`."""
        with self._errors("SUBSCRIBE"):
            if not self._listener.can_read(max(timeout, 0)):
                return []
            self._unanswered_pings = 0
            match self._listener.read_response():
                case [b"message", _, None]:
                    return [self.FLUSHED, *armed]
                case [b"message", _, keys]:
                    if plugin_locks.note_schedulers(self._server, changed := list(map(text, keys))):
                        changed.append(self._server.keys.ruby_scheduler)  # It means the same.
                    return changed
            return []

    def check(self) -> None:
        """Raise if the subscription has gone silent, as when a firewall forgets the connection."""
        with self._errors("PING"):
            if self._unanswered_pings >= 2 and not self._listener.can_read(connection.TIMEOUT):
                raise RedisError("no answer on the connection for wake-ups")
            if not self.refusal:
                self._unanswered_pings += 1
                self._listener.send_command("PING")

    def close(self) -> None:
        self._reader.disconnect()
        self._listener.disconnect()

    def _read(self, command: str, *keys: str) -> Any:
        with self._errors(command):
            return _call(self._reader, command, *keys)

    @contextmanager
    def _errors(self, command: str) -> Iterator[None]:
        try:
            yield
        except RedisError as error:
            raise self._server.error(command, error) from None


def queue_keys(server: Server, queue: str) -> set[str]:
    """The keys that hold a queue's jobs."""
    return {server.keys.queue + name for name in (queue, base_name(queue, server.suffix) + server.suffix)}


def existing(server: Server, keys: Sequence[str]) -> set[str]:
    parts = (keys[start : start + _STEP] for start in range(0, len(keys), _STEP))
    return {text(key) for part in parts for key in server.run("find_existing", keys=part)}


def control_keys(server: Server) -> list[str]:
    """The keys whose change may give any worker something to do."""
    return [server.keys.pause_all, server.keys.paused, server.keys.verdicts]


def place_keys(server: Server, limited: Iterable[str]) -> list[str]:
    """The keys whose change may free one of these queues' max_running places."""
    return [server.keys.running + base_name(queue, server.suffix) for queue in limited]


def timer_keys(server: Server) -> tuple[list[str], list[str]]:
    """The keys that hold jobs for later, and those whose change may hand the delayed ones to resqd."""
    keys = server.keys
    return [keys.waiting, keys.delayed_seconds], [keys.ruby_scheduler, keys.node_scheduler]


def inbox_keys(server: Server, daemon: str) -> list[str]:
    return [server.keys.inbox + daemon]


def _call(link: Any, *command: Argument) -> Any:
    link.send_command(*command)
    return link.read_response()
