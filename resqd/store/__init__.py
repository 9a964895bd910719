"""The only code that knows Redis. Each change of state is one script in `lua/`, behind a typed function."""

from resqd.store.server import Server

__all__ = ["Server"]
