"""Looking at processes through /proc."""

import ctypes
import signal
from contextlib import suppress
from pathlib import Path

_libc = ctypes.CDLL(None)


def die_with_parent():
    """For `preexec_fn`, so that a killed test run leaves nothing behind."""
    _libc.prctl(1, signal.SIGKILL)


def children(pid):
    """Without the shell that waits for a supervisor's death."""
    return [child for child in all_children(pid) if "resqd: clean-up" not in title(child)]


def all_children(pid):
    found = []
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found += map(int, (task / "children").read_text().split())
    return [child for child in found if is_alive(child)]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False


def title(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode().strip()
    except OSError:
        return ""
