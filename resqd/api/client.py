"""Enqueueing jobs from Python."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Self, Unpack

from resqd import config
from resqd.api.arguments import Call
from resqd.api.pipeline import Target
from resqd.config import settings
from resqd.errors import ConfigError, StoreError
from resqd.model.delivery import DEFAULTS, Options
from resqd.store import Server, queues
from resqd.store.queues import Enqueue
from resqd.wire import activejob

_JOBS_PER_COMMAND = 1000


class Client:
    """Enqueues any job by name. Safe to share between threads, and across a fork.

    A call that raises `resqd.StoreError` is not repeated: if Redis ran it and only the reply was lost,
    the job is queued.
    """

    # While `resqd.testing` captures, every client sends here instead.
    diversion: Callable[[Target, Enqueue], int] | None = None

    def __init__(self, url: str, *, namespace: str = "resque", priority_suffix: str = "_prioritized") -> None:
        self._server = Server.at(url, namespace, priority_suffix)

    @classmethod
    def from_config(cls, file: str | os.PathLike[str] | None = None) -> Self:
        """A client for the Redis in a config file, with its TLS, password and Sentinel settings."""
        return cls.from_server(Server(redis_settings(file)))

    @classmethod
    def from_server(cls, server: Server) -> Self:
        client = cls.__new__(cls)
        client._server = server
        return client

    def enqueue(self, name: str, /, *args: object, **options: Unpack[Options]) -> bool:
        """Returns False only if the job is unique and one like it is already there."""
        return bool(self.send(Target(name, DEFAULTS.changed(options)), [args]))

    def enqueue_many(
        self, name: str, calls: Iterable[Sequence[object]], /, **options: Unpack[Options]
    ) -> int:
        """One job for each list of arguments, streamed in chunks. Returns how many were enqueued."""
        return self.stream(Target(name, DEFAULTS.changed(options)), calls)

    def enqueue_active_job(
        self,
        name: str,
        /,
        *args: object,
        keywords: Mapping[str, object] | None = None,
        **options: Unpack[Options],
    ) -> bool:
        """Enqueue a job that Rails runs as the Active Job class `name`, with Ruby `keywords`."""
        delivery = DEFAULTS.changed(options)
        inner = activejob.wrap(name, args, keywords or {}, delivery.queue)
        if delivery.priority is not None:  # Active Job runs the lowest first, and keeps this for its retries.
            inner["priority"] = -delivery.priority
        return bool(self.send(Target(activejob.WRAPPER, delivery), [[inner]]))

    def stream(self, target: Target, calls: Iterable[Call]) -> int:
        total, source = 0, iter(calls)
        chunk: list[Call] = []
        try:
            while chunk := list(islice(source, _JOBS_PER_COMMAND)):
                total += self.send(target, chunk)
        except Exception as error:
            doubt = f", and perhaps some of the next {len(chunk):,}" if isinstance(error, StoreError) else ""
            error.add_note(f"The first {total:,} jobs were enqueued{doubt}.")
            raise
        return total

    def send(self, target: Target, calls: Sequence[Call]) -> int:
        added, diversion = 0, Client.diversion
        for command in target.commands(calls, self._server.suffix):
            added += diversion(target, command) if diversion else queues.enqueue(self._server, command)
        return added

    def close(self) -> None:
        self._server.close()


def redis_settings(file: str | os.PathLike[str] | None = None) -> settings.Redis:
    """The `[redis]` section of the config file, under RESQD_REDIS_URL. Never a guess."""
    found = config.config_file(file)
    if os.environ.get("RESQD_REDIS_URL"):
        # An application that is given its URL need not be allowed to read the daemon's file.
        if not file and found == config.DEFAULT_FILE and not os.access(config.DEFAULT_FILE, os.R_OK):
            found = None
    elif found is None:
        raise ConfigError(
            f"no Redis to use: call resqd.configure(), set RESQD_REDIS_URL or create {config.DEFAULT_FILE}"
        )
    return config.load(found).redis


class _Default:
    client: Client | None = None
    is_fixed = False


def configure(url: str, *, namespace: str = "resque", priority_suffix: str = "_prioritized") -> None:
    """Say where `.enqueue` sends. Inside the daemon this has no effect: jobs use the daemon's Redis."""
    client = Client(url, namespace=namespace, priority_suffix=priority_suffix)
    if not _Default.is_fixed:
        _Default.client = client


def fix_default_client(client: Client) -> None:
    _Default.client, _Default.is_fixed = client, True


def default_client() -> Client:
    """The one that `.enqueue` uses. Inside a job, it has the daemon's Redis settings."""
    if Client.diversion is not None:
        return Client.from_server(Server(settings.Redis()))  # Never connects.
    if _Default.client is None:
        _Default.client = Client.from_config()
    return _Default.client
