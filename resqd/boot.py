"""The first code in a child process. It runs as a script, on a Python that need not have resqd.

Its arguments are the module whose `main` to call, and the folders where the daemon found resqd and
its libraries.
"""

import sys

del sys.path[0]  # This folder, whose modules must not shadow others.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("resqd needs Python 3.11 or later, and " + sys.executable + " is " + sys.version.split()[0])

import json  # noqa: E402
from importlib import import_module  # noqa: E402
from importlib.machinery import ModuleSpec, PathFinder  # noqa: E402


class Lender:
    """Finds just the named packages. Putting their folder on sys.path would leak its others into jobs."""

    def __init__(self, folders: "dict[str, str]") -> None:
        self._folders = folders

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> "ModuleSpec | None":
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


def main() -> None:
    module, folders = sys.argv.pop(1), json.loads(sys.argv.pop(1))
    sys.meta_path.insert(0, Lender({"resqd": folders.pop("resqd")}))  # Always the daemon's own.
    sys.meta_path.append(Lender(folders))  # Only where the environment has none.
    try:
        loaded = import_module(module)
    except ImportError as error:
        sys.exit(
            f"resqd cannot use the packages in {sys.prefix} ({error}); "
            "redis and structlog must be at least 4.3.4 and 22.3 there, or absent"
        )
    loaded.main()


if __name__ == "__main__":
    main()
