"""Sends commands and scripts to one Redis, from any thread, and turns every failure into StoreError."""

import os
import time
from typing import Any

from redis.exceptions import NoScriptError, RedisError, ResponseError

from resqd.config import settings
from resqd.errors import StoreError
from resqd.store import connection
from resqd.store.keys import Keys
from resqd.store.scripts import Script, assemble

Argument = bytes | str | int | float

_TRUSTED_IDLE = 0.05  # A connection that was idle for longer is checked before it is used.


class Server:
    """Nothing here retries: only the caller knows whether a command is safe to repeat."""

    def __init__(self, redis: settings.Redis) -> None:
        self.settings = redis
        self.keys = Keys(redis.namespace)
        self.suffix = redis.priority_suffix
        self.name = connection.describe(redis)
        self._scripts: dict[str, Script] = {}
        self._idle: list[tuple[Any, float]] = []
        self._pid = os.getpid()

    def call(self, *command: Argument) -> Any:
        try:
            return self._exchange(command)
        except RedisError as error:
            raise self.error(str(command[0]), error) from None

    def run(self, script: str, *args: Argument) -> Any:
        """Run `lua/<script>.lua` with these as its ARGV."""
        source, sha = self.script(script)
        try:
            try:
                return self._exchange((b"EVALSHA", sha, b"0", *args))
            except NoScriptError:
                return self._exchange((b"EVAL", source, b"0", *args))
        except RedisError as error:
            raise self.error(f"the script {script} (EVAL)", error) from None

    def script(self, name: str) -> Script:
        if name not in self._scripts:
            self._scripts[name] = assemble(name, self.keys, self.suffix)
        return self._scripts[name]

    def error(self, command: str, cause: Exception) -> StoreError:
        if isinstance(cause, ResponseError):
            return StoreError(f"{self.name} refused {command}: {cause}")
        return StoreError(f"lost {self.name}: {cause}")

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for link, _ in idle:
            link.disconnect()

    def _exchange(self, command: tuple[Argument, ...]) -> Any:
        link = self._take()
        try:
            link.send_command(*command)
            reply = link.read_response()
        except NoScriptError:
            self._idle.append((link, time.monotonic()))
            raise
        except BaseException:
            # Also after a refusal: READONLY means that the primary has moved, and the others lead there too.
            link.disconnect()
            self.close()
            raise
        self._idle.append((link, time.monotonic()))
        return reply

    def _take(self) -> Any:
        if self._pid != os.getpid():
            self._pid, self._idle = os.getpid(), []
        while True:
            try:
                link, since = self._idle.pop()
            except IndexError:
                return connection.connect(self.settings)
            if time.monotonic() - since < _TRUSTED_IDLE or _is_open(link):
                return link
            link.disconnect()


def text(reply: bytes) -> str:
    """A name from Redis as text. Bytes that are not UTF-8 survive the way back."""
    return reply.decode(errors="surrogateescape")


def _is_open(link: Any) -> bool:
    try:
        return not link.can_read()
    except RedisError:
        return False
