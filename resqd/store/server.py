"""Sends commands and scripts to one Redis, from any thread, and turns every failure into StoreError."""

import os
import re
import time
from typing import Any

from redis.exceptions import NoScriptError, ReadOnlyError, RedisError, ResponseError

from resqd.config import read_section, settings
from resqd.errors import StoreError
from resqd.store import connection
from resqd.store.keys import Keys
from resqd.store.scripts import Script, assemble, pack_arguments

Argument = bytes | str | int | float

_TRUSTED_IDLE = 0.05  # A connection that was idle for longer is checked before it is used.


class Refused(StoreError):
    """Redis was reached, and answered with an error."""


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

    @classmethod
    def at(cls, url: str, namespace: str = "resque", priority_suffix: str = "_prioritized") -> "Server":
        given = {"url": url, "namespace": namespace, "priority_suffix": priority_suffix}
        return cls(read_section(settings.Redis, given))

    def call(self, *command: Argument) -> Any:
        try:
            return self._exchange(command)
        except RedisError as error:
            raise self.error(str(command[0]), error) from None

    def run(self, script: str, /, **named: object) -> Any:
        """Run `lua/<script>.lua`, which finds these in its table `args`."""
        (source, sha), args = self.script(script), pack_arguments(named)
        try:
            try:
                return self._exchange((b"EVALSHA", sha, b"0", *args))
            except NoScriptError:
                return self._exchange((b"EVAL", source, b"0", *args))
        except RedisError as error:
            raise self.error(f"the script {script} (EVAL)", error) from None

    def write_anyway(self, *command: Argument, lifetime: float | None = None) -> Any:
        """A small write that works even while Redis is full. After `lifetime`, a daemon deletes its key."""
        return self.run("write_anyway", command=command, lifetime=lifetime)

    def now(self) -> float:
        """Redis's clock is the only one that all hosts share."""
        seconds, micros = self.call("TIME")
        return int(seconds) + int(micros) / 1e6

    def queue_keys(self, queue: str) -> tuple[str, str]:
        """The keys of a queue's plain jobs, and of those with a priority."""
        return self.keys.queue + queue, self.keys.queue + queue + self.suffix

    def is_full(self) -> bool:
        return bool(self.run("is_full"))

    def script(self, name: str) -> Script:
        if name not in self._scripts:
            self._scripts[name] = assemble(name, self.keys, self.suffix)
        return self._scripts[name]

    def error(self, command: str, cause: Exception) -> StoreError:
        if isinstance(cause, ResponseError):
            return Refused(f"{self.name} refused {command}: {cause}")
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
        except BaseException as error:
            if _is_mere_refusal(error):
                self._idle.append((link, time.monotonic()))
            else:
                link.disconnect()
                self.close()  # The other connections lead to the same server.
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


def _is_mere_refusal(error: BaseException) -> bool:
    """Whether only this command failed. A replica's refusal means that the primary has moved."""
    is_replica = isinstance(error, ReadOnlyError) or re.search("READONLY|MASTER", str(error))
    return isinstance(error, ResponseError) and not is_replica


def _is_open(link: Any) -> bool:
    try:
        return not link.can_read()
    except RedisError:
        return False
