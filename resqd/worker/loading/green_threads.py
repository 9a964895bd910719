"""gevent and eventlet, which replace parts of the standard library when job code asks them to."""

import sys

from resqd.errors import ConfigError


def patcher_of(module: str) -> str | None:
    """The library that has patched that module, if one has."""
    if (gevent := sys.modules.get("gevent.monkey")) and gevent.is_module_patched(module):
        return "gevent"
    if (eventlet := sys.modules.get("eventlet.patcher")) and eventlet.is_monkey_patched(module):
        return "eventlet"
    return None


def refuse(threads: int) -> None:
    """Raises ConfigError for the patches that a worker with this many threads cannot work under."""
    patchers = {module: patcher_of(module) for module in ("threading", "thread", "socket", "select")}
    if "eventlet" in patchers.values():  # It removes calls that redis-py needs.
        raise ConfigError(
            "resqd cannot work under eventlet.monkey_patch(); drop the call, and set `threads` on the pool"
        )
    if patchers["threading"]:
        raise ConfigError(
            "gevent has replaced Python's threads, which resqd needs for timeouts; "
            "call gevent.monkey.patch_all(thread=False), or drop the call and set `threads` on the pool"
        )
    if patchers["socket"] and threads > 1:
        raise ConfigError(
            "gevent's sockets cannot pass between threads; "
            "leave `threads` out of the pool, or drop the call to gevent.monkey.patch_all"
        )
