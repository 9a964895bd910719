"""Other people's Resque clients, installed from their registries on first use."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

from tests.support.processes import die_with_parent
from tests.support.waiting import tool

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "resqd-tests")

_NODE = """
const {Queue, Scheduler} = require("node-resque");
const connection = {host: "127.0.0.1", port: %d};
(async () => {
    const queue = new Queue({connection}, {Uniq: {plugins: ["QueueLock"], perform() {}}});
    await queue.connect();
    %s
    await queue.end();
})();
"""


def installed(name, command):
    """The folder into which `command(folder)` has installed something."""
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            done = subprocess.run(command(folder), capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            (folder / "done").touch()
    return folder


def pip_installed(*requirements):
    install = [sys.executable, "-m", "pip", "install", "--upgrade", *requirements, "--target"]
    return installed("+".join(requirements), lambda folder: [*install, folder])


def start_node(redis, script):
    """`script` runs in an async function, with node-resque's `queue`, `connection` and `Scheduler`."""
    package = "node-resque@9.7.1"
    folder = installed(package, lambda folder: [tool("npm"), "install", "--prefix", folder, package])
    argv = [tool("node"), "-e", _NODE % (redis.port, script)]
    return subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE, text=True, preexec_fn=die_with_parent)


def node(redis, script):
    with start_node(redis, script) as process:
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    return output


def pyres(redis, code_folder, script):
    """`script` runs with pyres's `resq`."""
    path = f"{pip_installed('pyres==1.5')}:{code_folder}"
    source = f"import pyres; resq = pyres.ResQ('127.0.0.1:{redis.port}'); {script}"
    subprocess.run([sys.executable, "-B", "-c", source], env=os.environ | {"PYTHONPATH": path}, check=True)
