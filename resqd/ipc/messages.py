"""Every message between resqd's processes."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from resqd.model.description import JobDescription, LoadedCode
from resqd.model.status import DaemonStatus


class Spec(TypedDict):
    """All that a template and its workers are told at their start. They never read the config file."""

    table: dict[str, Any]
    file: str
    pool: str
    path: list[str]  # With symlinks resolved.
    preload: str
    earlier_modules: list[str]  # Those found to hold jobs before this reload.
    supervisor: int
    daemon: str
    run_dir: str
    log_style: str


class Message:
    """On the wire, its kind is its class's name in lower case."""


# From a child to the supervisor.


@dataclass
class Hello(Message):
    pid: int
    worker: str  # Its id in Redis.


@dataclass
class Loaded(Message):
    code: LoadedCode


@dataclass
class CannotPreload(Message):
    why: str


@dataclass
class Ready(Message):
    pass


@dataclass
class Failed(Message):
    """Why the process is about to exit."""

    message: str
    backtrace: list[str] = field(default_factory=list)


@dataclass
class NoRedis(Message):
    """A virtualenv's Python cannot reach Redis."""

    message: str


@dataclass
class RedisTrouble(Message):
    worker: str
    error: str | None  # None once it is over.


@dataclass
class UnusableQueue(Message):
    queue: str


@dataclass
class WakeLater(Message):
    """A rate limit frees up after this many seconds."""

    seconds: float


@dataclass
class Retiring(Message):
    why: str


@dataclass
class SlotsChanged(Message):
    """In either direction, only to wake the other side, which then reads the slot file."""


# From a command to the daemon, which answers each with a Reply.


@dataclass
class Reload(Message):
    pass


@dataclass
class Stop(Message):
    pass


@dataclass
class Status(Message):
    pass


@dataclass
class Describe(Message):
    job: str


@dataclass
class Reply(Message):
    error: str | None = None
    status: DaemonStatus | None = None
    job: JobDescription | None = None
