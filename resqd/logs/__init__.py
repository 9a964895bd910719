"""The log: rendering its lines, and capturing what jobs log and print."""

from resqd.logs.render import is_enabled, log

__all__ = ["is_enabled", "log"]
