"""Linux's process controls."""

import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_MFD_CLOEXEC = 1

_libc = ctypes.CDLL(None, use_errno=True)

try:
    os.environ.setdefault("SPT_NOENV", "1")  # Else the title overwrites /proc/PID/environ.
    from setproctitle import setproctitle as set_title
except ImportError:  # It is compiled for one Python, and a pool's virtualenv may have another.

    def set_title(title: str) -> None:
        pass


__all__ = [
    "adopt_orphans",
    "children",
    "describe_exit",
    "die_with",
    "flush_c_streams",
    "kill_descendants",
    "kill_group",
    "kill_leftovers",
    "memory_file",
    "set_title",
]


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with(parent: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:  # It died first.
        os._exit(1)


def memory_file(name: str) -> int:
    """A descriptor of a new file that needs no disk. Not every build of Python has os.memfd_create."""
    return _checked(_libc.memfd_create(name.encode(), _MFD_CLOEXEC))


def flush_c_streams() -> None:
    _libc.fflush(None)


def children(pid: int) -> list[int]:
    found = []
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                found += Path(f"/proc/{pid}/task/{task}/children").read_bytes().split()
    return list(map(int, found))


def kill_descendants(pid: int) -> None:
    """Also those that have left the process group."""
    for child in children(pid):
        with suppress(OSError):
            os.kill(child, signal.SIGSTOP)  # So that it forks no more, and its children stay its own.
            kill_descendants(child)
            os.kill(child, signal.SIGKILL)


def kill_group(leader: int) -> None:
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def kill_leftovers(group: int, session: int) -> None:
    """A process group from before this process started. Its number alone may be another's by now."""
    born = _stat("self")[19]
    for pid in filter(str.isdigit, os.listdir("/proc")) if group else ():
        with suppress(OSError):
            stat = _stat(pid)
            if (stat[2], stat[3]) == (group, session) and stat[19] < born:
                os.kill(int(pid), signal.SIGKILL)


def _stat(pid: str) -> list[int]:
    """The fields of /proc/PID/stat from the third on, with 0 for the state."""
    return [0, *map(int, Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1:])]


def describe_exit(status: int) -> str:
    if (code := os.waitstatus_to_exitcode(status)) >= 0:
        return f"exited with status {code}"
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    return f"was killed by {name}"


def _prctl(option: int, value: int) -> None:
    _checked(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
