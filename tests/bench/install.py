"""Fetches the peers on first use, outside the checkout."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "resqd-bench"

PYPI = {
    "huey": "3.6.1",
    "dramatiq": "2.2.1",
    "celery": "5.7.0",
    "kombu": "5.7.0",
    "packaging": "26.4",  # kombu imports it without declaring it
    "rq": "3.1.0",
    "redis": "8.2.1",
    "hiredis": "3.5.0",
}
NPM = {"bullmq": "6.9.0", "node-resque": "9.7.1", "ioredis": "6.2.0"}
DEBIAN = ["ruby-sidekiq", "ruby-hiredis"]  # the Debian release pins these


def _folder(kind, *inputs):
    """Named for what it holds, so that a changed pin installs afresh."""
    return CACHE / f"{kind}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:8]}"


VIRTUALENV = _folder("python", PYPI, sys.version)
NODE = _folder("node", NPM)


def from_pypi():
    """The peers get the interpreter that resqd runs on."""
    pins = [f"{name}=={version}" for name, version in PYPI.items()]
    _once(
        VIRTUALENV,
        [sys.executable, "-m", "venv", VIRTUALENV],
        [VIRTUALENV / "bin/pip", "install", "-q", *pins],
    )


def from_npm():
    pins = [f"{name}@{version}" for name, version in NPM.items()]
    _once(NODE, ["npm", "install", "--prefix", NODE, "--no-package-lock", "--no-audit", "--no-fund", *pins])


def from_debian():
    """Debian's Ruby cannot be moved to the cache, so this one installs system-wide."""
    if not all(map(debian_version, DEBIAN)):
        sudo = ["sudo"] if os.geteuid() else []
        options = ["--yes", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"]
        _run([*sudo, "apt-get", "install", *options, *DEBIAN])


def debian_version(package):
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Version}", package]
    status, _, version = subprocess.run(query, capture_output=True, text=True, check=False).stdout.partition(
        " "
    )
    return version if status == "installed" else None


def _once(folder, *commands):
    marker = folder / "installed"
    if not marker.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for command in commands:
            _run(command)
        marker.touch()


def _run(command):
    print(*command, file=sys.stderr)
    subprocess.run(command, stdout=sys.stderr, check=True)  # stdout is for the tables
