"""Gives the daemon's resqd to a Python that has only inherited a worker's sys.path, as joblib's have."""

import runpy
import sys
from importlib import import_module
from pathlib import Path

runpy.run_path(str(Path(__file__).parent.parent / "boot.py"))["lend"]()
del sys.modules["resqd"]
import_module("resqd")  # An import yields whatever is in sys.modules once the file has run.
