"""Loads a pool's job code without a daemon, the way the daemon would."""

import os
import time
from typing import Any, NamedTuple

from resqd import ipc
from resqd.config import Config
from resqd.supervisor.children import launch
from resqd.supervisor.children.child import Child
from resqd.supervisor.children.pool import code_error, start_timed_out
from resqd.supervisor.loop import Loop
from resqd.supervisor.review import LoadedCode
from resqd.system.processes import describe_exit


class Inspection(NamedTuple):
    code: LoadedCode
    redis_error: str | None  # From the pool's own Python.

    @property
    def jobs(self) -> dict[str, dict[str, Any]]:
        return self.code.jobs


def inspect(config: Config, pool: str) -> Inspection:
    """What the code logs or prints goes to standard error."""
    argv, environment, spec = launch.recipe(config, pool, "console")
    spec["preload"] = "true"
    loop, heard = Loop(), {}
    template = Child(loop, lambda message: heard.update({message["kind"]: message}))
    wake_pipe = ipc.WakePipe.create()
    template.execute(argv, environment, spec, {ipc.LOG_FD: 2, **wake_pipe.descriptors()})
    assert template.pid
    try:
        while not template.is_ready and template.channel.socket.fileno() >= 0:
            if time.monotonic() > template.born + config.daemon.start_timeout:
                template.kill(start_timed_out(config.daemon.start_timeout))
            loop.run_once(0.05)
            template.drain_output(time.monotonic() + 0.05)
    finally:
        if template.channel.socket.fileno() >= 0:
            template.kill()
        template.end(describe_exit(os.waitpid(template.pid, 0)[1]))
        for descriptor in wake_pipe:
            os.close(descriptor)
    if not template.is_ready:
        raise code_error(pool, template.last_words("the interpreter"))
    return Inspection(LoadedCode.of(heard["loaded"]), heard.get("no_redis", {}).get("message"))
