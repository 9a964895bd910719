"""Works out how to start a pool's template, and starts child processes."""

import fcntl
import json
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from resqd import ipc
from resqd.config import Config
from resqd.config.reader import read_environment
from resqd.errors import ConfigError
from resqd.ipc.messages import Spec
from resqd.system import PACKAGE, processes

# What a worker imports, and what those import in one version or another.
_LIBRARIES = "redis hiredis msgpack structlog tomli setproctitle"
_LIBRARIES += " async_timeout deprecated wrapt packaging typing_extensions"
_SYSTEMD_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "JOURNAL_STREAM")


class Recipe(NamedTuple):
    """Fixed at a reload, so that flipping a `current` link takes effect then and only then."""

    argv: list[str]
    environment: dict[str, str]
    spec: Spec


def recipe(
    config: Config,
    pool: str,
    log_style: str,
    daemon: str = "",
    run_dir: str = "",
    earlier_modules: Sequence[str] = (),
) -> Recipe:
    code = config.code(pool)
    where = f"{config.file}: pool {pool}"
    for folder in code.path:
        if not os.path.isdir(folder) or not os.access(folder, os.R_OK | os.X_OK):
            raise ConfigError(f"{where}: path: {folder} is not a folder that this user can read")
    python, environment = sys.executable, child_environment()
    if code.virtualenv:
        home = Path(os.path.realpath(code.virtualenv))
        python = str(home / "bin/python")
        if not os.access(python, os.X_OK):
            raise ConfigError(f"{where}: virtualenv: {python} is missing, or this user cannot run it")
        environment |= {"VIRTUAL_ENV": str(home), "PATH": f"{home}/bin:{environment.get('PATH', os.defpath)}"}
    # A Python that a job starts must enqueue to this daemon's Redis, not to the one in the system's file.
    environment["RESQD_CONFIG"] = str(config.file) if config.is_from_file else os.devnull
    environment |= code.environment
    if code.environment_file:
        environment |= read_environment(code.environment_file)
    spec = Spec(
        table={key: value for key, value in config.table.items() if key != "schedule"},
        file=str(config.file),
        pool=pool,
        path=[os.path.realpath(folder) for folder in code.path],
        preload=code.preload,
        earlier_modules=list(earlier_modules),
        supervisor=os.getpid(),
        daemon=daemon,
        run_dir=run_dir,
        log_style=log_style,
    )
    return Recipe(_boot(python, "resqd.worker.loading.template"), environment, spec)


def own_module(name: str) -> list[str]:
    """The command that runs one of resqd's modules on this Python, from this copy of the package."""
    return _boot(sys.executable, name)


def _boot(python: str, module: str) -> list[str]:
    return [python, str(PACKAGE / "system/boot.py"), module]


def child_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _SYSTEMD_VARIABLES}
    return inherited | {"_RESQD_LIBRARIES": json.dumps(_library_folders())}  # boot.py reads it.


def spawn(
    argv: Sequence[str], environment: Mapping[str, str], spec: object, descriptors: Mapping[int, int]
) -> int:
    """Start a child with `spec` to read, and signals blocked until it is ready."""
    with open(processes.memory_file("resqd spec"), "w+", encoding="utf-8") as file:
        json.dump(spec, file)
        file.seek(0)
        copies = {}
        try:
            # Out of the way first, in case one of ours has a number that another is about to get.
            for number, ours in {**descriptors, ipc.SPEC_FD: file.fileno()}.items():
                copies[number] = fcntl.fcntl(ours, fcntl.F_DUPFD_CLOEXEC, ipc.RESERVED_FDS.stop)
            return os.posix_spawn(
                argv[0],
                list(argv),
                {name: value.encode(errors="surrogateescape") for name, value in environment.items()},
                file_actions=[
                    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                    *((os.POSIX_SPAWN_DUP2, copy, number) for number, copy in copies.items()),
                ],
                setsigmask=ipc.CONTROL_SIGNALS,
            )
        finally:
            for copy in copies.values():
                os.close(copy)


def _library_folders() -> dict[str, str]:
    folders = {}
    compiled = [name for name in list(sys.modules) if name.endswith("__mypyc")]  # Where tomli keeps its code.
    for name in [*_LIBRARIES.split(), *compiled]:
        if (found := find_spec(name)) and found.origin:
            folders[name] = str(Path(found.origin).parents[bool(found.submodule_search_locations)])
    return folders
