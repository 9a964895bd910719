"""Waiting on conditions, and finding tools."""

import os
import shutil
import time

import pytest


def until(condition, timeout=30.0, describe=lambda: ""):
    """Poll until `condition()` is truthy, and return that value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = getattr(condition, "__code__", None)
            where = f"{code.co_filename}:{code.co_firstlineno}" if code else condition
            pytest.fail(f"still false after {timeout}s: {where}\n{describe()}", pytrace=True)
        time.sleep(0.01)
    return value


def lacking(what):
    """In CI a missing tool is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


def tool(name):
    return shutil.which(name) or lacking(name)
