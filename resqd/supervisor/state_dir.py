"""The daemon's private folder: its lock, its control socket, and each run's slot files."""

import fcntl
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from resqd.config import Config
from resqd.errors import ConfigError, Error
from resqd.ipc import control

_RUNS = "runs-1"  # The digit is the version of the layout.
_KNOWN_SCHEDULES = "schedules-1"  # One key on each line.


class Run(NamedTuple):
    """One daemon's life, and the folder of its slot files."""

    daemon: str
    folder: Path
    is_trusted: bool = True  # Slots are never synced to disk, and a copied folder's daemon may be alive.


class StateDir:
    def __init__(self, config: Config, daemon: str, variant: object) -> None:
        """`variant` tells apart daemons that differ only in their command-line options."""
        self._pid_file = config.daemon.pid_file
        self._link = control.user_state() / control.digest(config.file, variant)
        self.path = control.chosen_state(config) or self._link
        self.socket = self.path / control.socket_name(config.file)
        self.run = Run(daemon, self.path / _RUNS / daemon)
        self.known_schedules = self.path / _KNOWN_SCHEDULES
        try:
            if self.path == self._link:
                _make_private(self.path.parent)
            _make_private(self.path)
            self._origin = self._lock()
            self.run.folder.mkdir(parents=True)
            (self.run.folder / "origin").write_text(self._origin)
        except OSError as error:
            shutil.rmtree(self.run.folder, ignore_errors=True)
            raise Error(f"cannot use {self.path} as daemon.state_dir: {error.strerror}") from None
        self._signpost()

    def earlier_runs(self) -> list[Run]:
        runs = []
        for folder in sorted(self.run.folder.parent.iterdir()):
            if folder != self.run.folder:
                origin = folder / "origin"
                runs.append(Run(folder.name, folder, origin.exists() and origin.read_text() == self._origin))
        return runs

    def close(self, is_settled: bool) -> None:
        """Unless all is settled in Redis, the slots stay for the next run."""
        if is_settled:
            shutil.rmtree(self.run.folder, ignore_errors=True)
        for path in filter(None, [self.socket, self._pid_file, self._link.with_suffix(".link")]):
            with suppress(OSError):
                path.unlink()

    def _lock(self) -> str:
        """Returns what identifies this boot and this very folder."""
        lock = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise Error(f"another resqd is already running with the state folder {self.path}") from None
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.fstat(lock).st_dev} {os.fstat(lock).st_ino}"

    def _signpost(self) -> None:
        if self.path != self._link and not self.path.match(f"{control.SYSTEM_STATE}/resqd*"):
            with suppress(OSError, ConfigError):  # Commands can usually find it through the config file too.
                _make_private(self._link.parent)
                self._link.with_suffix(".link").unlink(missing_ok=True)
                self._link.with_suffix(".link").symlink_to(self.path)
        if self._pid_file:
            try:
                self._pid_file.parent.mkdir(parents=True, exist_ok=True)
                self._pid_file.unlink(missing_ok=True)
                with self._pid_file.open("x") as file:
                    file.write(f"{os.getpid()}\n")
            except OSError as error:
                raise ConfigError(
                    f"daemon.pid_file: cannot write {self._pid_file}: {error.strerror}"
                ) from None


def _make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.getuid():
        raise ConfigError(f"daemon.state_dir: {folder} belongs to another user")
    if status.st_mode & stat.S_ISVTX:
        raise ConfigError(f"daemon.state_dir: {folder} is shared with other users; name a folder inside it")
    if status.st_mode & 0o077:
        folder.chmod(0o700)
