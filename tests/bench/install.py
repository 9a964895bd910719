"""Fetches the peers on first use, outside the checkout."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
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
    "taskiq": "0.13.0",
    "taskiq-redis": "1.2.4",
    "streaq": "7.2.0",
    "coredis": "6.9.0",
    "uvloop": "0.24.0",
}
# SAQ does not support redis-py 8, so it has a virtualenv of its own.
PYPI_FOR_SAQ = {
    "saq": "0.26.4",
    "redis": "7.4.1",
    "hiredis": PYPI["hiredis"],
    "uvloop": PYPI["uvloop"],
    "typing-extensions": "4.16.0",  # SAQ imports it without declaring it.
}
AIOHTTP = "aiohttp==3.14.5"
NPM = {"bullmq": "6.9.0", "node-resque": "9.7.1", "ioredis": "6.2.0"}


def _folder(kind, *inputs):
    """Named for what it holds, so that a changed pin installs afresh."""
    return CACHE / f"{kind}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:8]}"


NODE = _folder("node", NPM)
HTTP_CLIENT = _folder("aiohttp", AIOHTTP, sys.version)


def from_pypi(pins):
    """Returns the interpreter of a virtualenv. The peers get the Python that resqd runs on."""
    folder = _folder("python", pins, sys.version)
    if not _is_installed(folder):
        with _installing(folder):
            _run(sys.executable, "-m", "venv", folder)
            _run(folder / "bin/pip", "install", "-q", *(f"{name}=={pin}" for name, pin in pins.items()))
    return folder / "bin/python"


def http_client():
    """One copy serves every Python contender, and stays out of resqd's own virtualenv."""
    if not _is_installed(HTTP_CLIENT):
        with _installing(HTTP_CLIENT):
            _run(sys.executable, "-m", "pip", "install", "-q", "--target", HTTP_CLIENT, AIOHTTP)


def from_npm():
    if not _is_installed(NODE):
        pins = [f"{name}@{version}" for name, version in NPM.items()]
        with _installing(NODE):
            _run("npm", "install", "--prefix", NODE, "--no-package-lock", "--no-audit", "--no-fund", *pins)


def from_debian(codename, packages):
    """Unpacks a release's packages and all that they need, and returns the root. The system is untouched."""
    folder = _folder(codename, packages)
    if not _is_installed(folder):
        with _installing(folder):
            for deb in _download(codename, packages, folder / "apt"):
                _run("dpkg-deb", "--extract", deb, folder / "root")
            shutil.rmtree(folder / "apt")
    return folder / "root"


def ruby_in(root):
    """The command and environment that run an unpacked Ruby on its own C library and gems."""
    machine = sysconfig.get_config_var("MULTIARCH")
    libraries = [root / "usr/lib" / machine, root / "lib" / machine]
    loader = next(path for folder in libraries for path in folder.glob("ld-linux*"))
    code = [f"usr/lib/{part}ruby/{kind}" for kind in ("vendor_ruby/[0-9]*", "[0-9]*") for part in ("", "*/")]
    gems = ["usr/share/rubygems-integration/*", "usr/lib/*/rubygems-integration/*", "usr/lib/ruby/gems/*"]

    def search_path(*patterns):
        return ":".join(str(path) for pattern in patterns for path in root.glob(pattern))

    command = [loader, "--library-path", ":".join(map(str, libraries)), root / "usr/bin/ruby"]
    return command, {
        "RUBYLIB": search_path("usr/lib/ruby/vendor_ruby", *code),
        "GEM_PATH": search_path(*gems),
    }


def _download(codename, packages, state):
    for partial in "lists/partial", "archives/partial":
        (state / partial).mkdir(parents=True)
    (state / "status").touch()  # Nothing counts as installed, so every dependency is fetched.
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (state / "sources.list").write_text(f"deb [signed-by={keyring}] {_mirror()} {codename} main\n")
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
    }
    apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
    _run(*apt, "update")
    _run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *packages)
    return sorted(state.glob("archives/*.deb"))


def _mirror():
    """The one that this system's apt uses."""
    release = f"Release: {platform.freedesktop_os_release()['VERSION_CODENAME']}"
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", release]
    if mirrors := subprocess.check_output(query, text=True).split():
        return mirrors[0]
    raise OSError("apt has no Debian mirror")


def _is_installed(folder):
    return (folder / "installed").exists()


@contextmanager
def _installing(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    print(f"Installing into {folder}", file=sys.stderr)
    yield
    (folder / "installed").touch()


def _run(*command):
    subprocess.run(command, stdout=sys.stderr, check=True)  # stdout is for the tables
