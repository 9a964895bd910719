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


def refuse() -> None:
    """A worker needs real threads for its lanes, for async jobs, and to interrupt a job at its timeout."""
    if library := patcher_of("threading") or patcher_of("thread"):
        call = "gevent.monkey.patch_all" if library == "gevent" else "eventlet.monkey_patch"
        raise ConfigError(
            f"{library} has replaced Python's threads, which resqd needs for timeouts; "
            f"call {call}(thread=False), or drop the call and set `threads` on the pool"
        )
