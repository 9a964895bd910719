"""Finds and kills every process that a worker has started, however it has detached itself.

A process can leave its parent, its session, its environment and its descriptors behind, but it keeps its
resource limits. Linux has ignored the limit on file locks since 2.4.25, so each worker sets that limit to
a number that names it and its daemon.

This file also runs as a script, after a supervisor's death, and so imports only the standard library.
"""

import os
import resource
import signal
import sys
import time
from contextlib import suppress

_RLIMIT_LOCKS = 10
_PID_BITS = 22


def label(daemon: str) -> None:
    """Label this process as a worker of that daemon, and with it all that it goes on to start."""
    _, hard = resource.getrlimit(_RLIMIT_LOCKS)
    with suppress(OSError, ValueError):  # A sandbox may forbid it. The process group is killed in any case.
        resource.setrlimit(_RLIMIT_LOCKS, (_labels(daemon)[os.getpid()], hard))


def kill(daemon: str, worker: int | None = None) -> None:
    """Kill what that worker has started, or what any of the daemon's workers have."""
    labels = _labels(daemon) if worker is None else _labels(daemon)[worker : worker + 1]
    killed: set[int] = set()
    while found := {pid for pid in _pids() if pid not in killed and _label_of(pid) in labels}:
        for pid in found:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= found  # Look again, since one of them may have forked meanwhile.


def any_started_since(moment: float) -> bool:
    """Whether a process that this worker has started since that monotonic time is still running."""
    # Linux gives a process's start in ticks since the boot, rounded down.
    since_boot = moment + time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
    earliest, own = since_boot * os.sysconf("SC_CLK_TCK") - 1, _label_of(os.getpid())
    for pid in _pids():
        with suppress(OSError):
            if pid != os.getpid() and _label_of(pid) == own:
                with open(f"/proc/{pid}/stat", "rb") as file:
                    state, *fields = file.read().rpartition(b")")[2].split()
                if state != b"Z" and int(fields[18]) >= earliest:
                    return True
    return False


def kill_after_my_death(daemon: str) -> None:
    """Leave a process waiting to call `kill`, in case this one is killed. A shell waits in little memory."""
    hang_up, _held_until_death = os.pipe()
    script = "trap '' HUP INT QUIT TERM USR1 USR2; read -r _; exec \"$@\""
    with suppress(OSError):  # Without a shell, it falls to the next start.
        os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", script, "resqd: clean-up", sys.executable, "-I", "-S", __file__, daemon],
            os.environ,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, hang_up, 0),
                (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ],
            setpgroup=0,
        )
    os.close(hang_up)


def _labels(daemon: str) -> range:
    """One label for each pid. A daemon's id ends in random hex digits."""
    first = (1 << 40 | int(daemon[-10:], 16)) << _PID_BITS
    return range(first, first + (1 << _PID_BITS))


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _label_of(pid: int) -> int:
    try:
        return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
    except OSError:  # It has gone, or is another user's.
        return 0


if __name__ == "__main__":
    kill(sys.argv[1])
