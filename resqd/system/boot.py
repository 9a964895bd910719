"""The first code in a child process. It runs as a script, on a Python that need not have resqd.

Its argument is the module whose `main` to call. The environment names the folders where the daemon found
its libraries, so that a Python which a job starts with multiprocessing can borrow them too.
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("resqd needs Python 3.11 or later, and " + sys.executable + " is " + sys.version.split()[0])
if __name__ == "__main__" and not sys.flags.safe_path:
    del sys.path[0]  # This folder, whose modules must not shadow others.

import json
import os
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder


class Lender:
    """Finds just the named packages. Putting their folder on sys.path would leak its others into jobs."""

    def __init__(self, folders: "dict[str, str]") -> None:
        self._folders = folders

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> "ModuleSpec | None":
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


def lend() -> None:
    own = {"resqd": os.path.dirname(os.path.dirname(os.path.dirname(__file__)))}
    libraries = json.loads(os.environ.get("_RESQD_LIBRARIES", "{}"))  # A job may have cleared it.
    sys.meta_path.insert(0, Lender(own))  # Always the daemon's own.
    sys.meta_path.append(Lender(libraries))  # Only where the environment has none.


def main() -> None:
    os.setsid()  # Not every build of Python can ask this of posix_spawn.
    lend()
    sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lent"))
    try:
        loaded = import_module(sys.argv.pop(1))
    except ImportError as error:
        sys.exit(
            f"resqd cannot use the packages in {sys.prefix} ({error}); "
            "redis and structlog must be at least 4.3.4 and 22.3 there, or absent"
        )
    loaded.main()


if __name__ == "__main__":
    main()
elif __name__ == "__mp_main__":  # multiprocessing runs the main script again in each Python that it starts.
    lend()
