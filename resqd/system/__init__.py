"""Calls to Linux and CPython, and the first code in a child process."""

from pathlib import Path

PACKAGE = Path(__file__).parent.parent


def is_own_code(file: str) -> bool:
    """Whether a frame in that file is resqd's or the import system's, and so of no use in a backtrace."""
    return file.startswith((f"{PACKAGE}/", "<frozen importlib", "<frozen runpy"))
