"""resqd runs Resque-format jobs from Redis. This module is what job code and producers import."""

from importlib import import_module
from typing import TYPE_CHECKING

from resqd.errors import (
    Abort,
    Cancelled,
    ConfigError,
    DirtyExit,
    Error,
    InvalidPayload,
    Snooze,
    StoreError,
    Timeout,
    UnknownJob,
)
from resqd.version import VERSION as __version__  # noqa: N811

# Importing redis takes a tenth of a second, which commands such as `resqd reload` need not pay.
_LAZY = {
    "resqd.api.client": ["Client", "configure", "default_client"],
    "resqd.api.definitions": ["JobDefinition", "current", "job"],
    "resqd.api.hooks": ["middleware", "on_failure", "on_worker_start", "on_worker_stop"],
    "resqd.wire.activejob": ["GlobalID"],
    "resqd.model.job": ["Job"],
}

if TYPE_CHECKING:
    from resqd.api.client import Client, configure, default_client
    from resqd.api.definitions import JobDefinition, current, job
    from resqd.api.hooks import middleware, on_failure, on_worker_start, on_worker_stop
    from resqd.model.job import Job
    from resqd.wire.activejob import GlobalID
else:

    def __getattr__(name):
        for module, names in _LAZY.items():
            if name in names:
                globals()[name] = getattr(import_module(module), name)
                return globals()[name]
        raise AttributeError(f"module 'resqd' has no attribute {name!r}")


__all__ = [
    "Abort",
    "Cancelled",
    "Client",
    "ConfigError",
    "DirtyExit",
    "Error",
    "GlobalID",
    "InvalidPayload",
    "Job",
    "JobDefinition",
    "Snooze",
    "StoreError",
    "Timeout",
    "UnknownJob",
    "__version__",
    "configure",
    "current",
    "default_client",
    "job",
    "middleware",
    "on_failure",
    "on_worker_start",
    "on_worker_stop",
]
