"""A Debian root booted with its own systemd and only a loopback network. The host needs no systemd."""

import os
import subprocess
from pathlib import Path

from tests.support.waiting import until

_ENVIRONMENT = ["PATH=/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8", "DEBIAN_FRONTEND=noninteractive"]
_NSPAWN = (
    "systemd-nspawn --boot --register=no --keep-unit --private-network --link-journal=no"
    " --resolv-conf=off --timezone=off --console=read-only"
)


class Container:
    def __init__(self, root):
        self.root = root
        self._console = root.with_suffix(".console")
        self._cgroups = [own / f"resqd-test-{os.getpid()}-{root.name}" for own in _own_cgroups()]
        self._nspawn = self._init = None

    def boot(self):
        for cgroup in self._cgroups:
            cgroup.mkdir()
        joins = "".join(f"echo $$ > '{cgroup}/cgroup.procs'; " for cgroup in self._cgroups)
        # nspawn wants a tmpfs on /run. The death signal shuts it down even if pytest is killed.
        script = (
            f"{joins} mount -t tmpfs tmpfs /run; exec setpriv --pdeathsig TERM {_NSPAWN} -D '{self.root}'"
        )
        with self._console.open("w") as console:
            self._nspawn = subprocess.Popen(
                ["unshare", "--mount", "sh", "-ec", script],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )
        self._init = until(self._find_init, describe=self._console.read_text)
        until(
            lambda: self.attempt("systemctl is-system-running").stdout.strip() in ("running", "degraded"),
            60,
            self._console.read_text,
        )

    def close(self):
        if self._nspawn:
            self._nspawn.terminate()
            try:
                self._nspawn.wait(30)
            except subprocess.TimeoutExpired:
                self._nspawn.terminate()  # A second one kills the container.
                self._nspawn.wait(30)
        for cgroup in self._cgroups:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                os.rmdir(folder)

    def attempt(self, script, stdin=""):
        """Run a shell script as root. Both of its streams are in `stdout`."""
        return subprocess.run(
            ["nsenter", "--target", self._init, "--all", "env", "-i", *_ENVIRONMENT, "sh", "-ec", script],
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )

    def run(self, script, stdin=""):
        done = self.attempt(script, stdin)
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        return done.stdout.strip()

    def write(self, path, text):
        self.run(f"mkdir -p '{os.path.dirname(path)}'; cat > '{path}'", text)

    def _find_init(self):
        pid = self._nspawn.pid
        assert self._nspawn.poll() is None, self._console.read_text()
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            try:
                if Path(f"/proc/{child}/comm").read_text() == "systemd\n":
                    return child
            except OSError:  # One of nspawn's short-lived children.
                pass
        return None


def _own_cgroups():
    """This process's place in each hierarchy that systemd manages, on hybrid and unified hosts."""
    top = Path("/sys/fs/cgroup")
    mounts = {"name=systemd": top / "systemd", "": top / "unified" if (top / "unified").exists() else top}
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    found = [mounts[kind] / path.lstrip("/") for _, kind, path in lines if kind in mounts]
    return [folder for folder in found if (folder / "cgroup.procs").exists()]
