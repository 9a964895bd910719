"""Loads a pool's job code without a daemon, the way the daemon would."""

import os
import time
from typing import NamedTuple

from resqd import ipc
from resqd.config import Config
from resqd.ipc.messages import Loaded, Message, NoRedis
from resqd.model.description import LoadedCode
from resqd.supervisor.children import launch
from resqd.supervisor.children.child import Child
from resqd.supervisor.children.pool import code_error, start_timed_out
from resqd.supervisor.children.pool_link import PoolLink
from resqd.supervisor.loop import Loop
from resqd.system.processes import describe_exit


class Inspection(NamedTuple):
    code: LoadedCode
    redis_error: str | None  # From the pool's own Python.


def inspect(config: Config, pool: str) -> Inspection:
    """What the code logs or prints goes to standard error."""
    argv, environment, spec = launch.recipe(config, pool, "console")
    spec["preload"] = "true"
    loop, link = Loop(), PoolLink.create()
    heard: list[Message] = []
    template = Child(loop, heard.append)
    template.execute(argv, environment, spec, {ipc.LOG_FD: 2, **link.descriptors()})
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
        link.close()
    if not template.is_ready:
        raise code_error(pool, template.last_words("the interpreter"))
    [code] = [message.code for message in heard if isinstance(message, Loaded)]
    return Inspection(code, next((one.message for one in heard if isinstance(one, NoRedis)), None))
