"""Minimal Debian root file systems, bootstrapped once and kept under ~/.cache."""

import fcntl
import os
import platform
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

RELEASES = {"debian12": "bookworm", "debian13": "trixie"}

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "resqd/roots")
# No Python: whatever resqd needs must come from its own Depends.
_PACKAGES = "systemd,systemd-sysv,dbus,procps,redis-server"
# Fetched for tests to install, since the containers have no network.
_EXTRAS = ["python3-venv", "man-db", "fish", "zsh"]
_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}


def copy_root(codename, deb, target):
    """Make `target` a clean root whose apt cache holds all that installing `deb` takes."""
    root = _CACHE / f"{codename}-{sha256(_PACKAGES.encode()).hexdigest()[:8]}"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with root.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            bootstrap(codename, root)
        _download(root, deb)
        _run("cp", "--archive", "--reflink=auto", root, target)
    (target / "etc/resolv.conf").write_text("")


def bootstrap(codename, root):
    partial = root.with_suffix(".partial")

    shutil.rmtree(partial, ignore_errors=True)
    command = ["debootstrap", "--variant=minbase", f"--include={_PACKAGES}", codename, partial, _mirror()]
    _run("unshare", "--mount", *command)  # So that an interrupted run leaves no /proc mounted in the cache.
    (partial / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (partial / "etc/dpkg/dpkg.cfg.d/fast").write_text("force-unsafe-io\n")
    _run("chroot", partial, "apt-get", "clean")
    partial.rename(root)


def _mirror():
    release = f"Release: {platform.freedesktop_os_release()['VERSION_CODENAME']}"
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Created-By: Packages", release]
    if not _run(*query):
        _run("apt-get", "update")
    return _run(*query).split()[0]


def _download(root, deb):
    shutil.copy(deb, root / "root/resqd.deb")
    shutil.copy("/etc/resolv.conf", root / "etc/resolv.conf")
    apt = ["chroot", root, "apt-get", "--yes"]
    fetch = [*apt, "install", "--download-only", "/root/resqd.deb", *_EXTRAS]
    try:
        _run(*fetch)
    except RuntimeError:  # The cached lists may name versions that the mirror has dropped.
        _run(*apt, "update")
        _run(*fetch)


def _run(*command):
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    done = subprocess.run(command, env=_ENVIRONMENT | proxies, capture_output=True, text=True, timeout=1800)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}")
    return done.stdout
