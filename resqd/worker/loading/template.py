"""A pool's template: a fresh interpreter that imports the job code once, and then only forks workers."""

import gc
import json
import os
import signal
import socket
import time
from contextlib import suppress
from typing import NoReturn

from resqd import ipc
from resqd.api.client import Client, fix_default_client
from resqd.errors import StoreError
from resqd.ipc import messages
from resqd.ipc.channel import Channel
from resqd.logs.tracebacks import report
from resqd.model import ids
from resqd.store import leases
from resqd.system import offspring, processes
from resqd.worker import lifecycle, process
from resqd.worker.context import Setup
from resqd.worker.lifecycle import Preloaded
from resqd.worker.loading.preloading import Preload


class Template:
    def __init__(self, spec: messages.Spec, channel: Channel) -> None:
        self._spec, self._channel = spec, channel
        self._setup = Setup.of(spec, channel)
        self._preloaded: Preloaded | None = None
        fix_default_client(Client.from_server(self._setup.server))

    def run(self) -> None:
        if self._spec["preload"] != "false":
            imports = Preload()
            with imports.watching():
                self._preloaded = Preloaded(lifecycle.load(self._setup), imports)
            self._setup.server.close()
            gc.collect()  # Garbage may hold files open.
            if self._spec["preload"] == "auto" and (obstacle := imports.obstacle()):
                self._channel.send(messages.CannotPreload(f"importing left {obstacle}"))
                return
            imports.finish()
        if self._setup.config.code(self._spec["pool"]).virtualenv:
            self._try_redis()
        leases.prepare(self._setup.server)
        gc.collect()
        gc.freeze()  # Else the collector would touch, and so copy, every page in every worker.
        self._channel.send(messages.Ready())
        while True:
            name, descriptors, _, _ = socket.recv_fds(self._channel.socket, ids.TOKEN_LENGTH, 3)
            if not name:
                return
            self._fork(name.decode(), *descriptors)
            for descriptor in descriptors:
                os.close(descriptor)

    def _try_redis(self) -> None:
        try:
            self._setup.server.call("PING")
        except StoreError as error:
            self._channel.send(messages.NoRedis(f"its virtualenv's Python {error}"))
        self._setup.server.close()

    def _fork(self, slot_file: str, channel: int, output_read: int, output_write: int) -> None:
        """Fork twice, so that the worker becomes the supervisor's child and outlives this process."""
        try:
            if between := os.fork():
                with suppress(ChildProcessError):  # Job code may reap children itself.
                    os.waitpid(between, 0)
                return
        except OSError as error:
            report(Channel(socket.socket(fileno=os.dup(channel))), error)
            return
        # The number is the template's, and the socket object that holds it goes on to serve the worker.
        os.dup2(channel, ipc.CHANNEL_FD, inheritable=False)
        try:
            between = os.getpid()
            if os.fork():
                os._exit(0)
            self._become_worker(between, slot_file, channel, output_read, output_write)
        except lifecycle.Finished:
            raise
        except BaseException as error:
            report(self._channel, error)
            os._exit(1)

    def _become_worker(
        self, between: int, slot_file: str, channel: int, output_read: int, output_write: int
    ) -> None:
        os.setpgid(0, 0)
        while os.getppid() == between:
            time.sleep(0.0001)
        processes.die_with(self._spec["supervisor"])
        offspring.label(self._spec["daemon"])
        self._setup.capture.print_to(output_write)
        os.close(output_write)
        os.close(channel)
        os.set_inheritable(output_read, False)
        if self._setup.pool.threads == 1:
            self._setup.capture.watch_pipe(output_read)
        process.run(self._setup, self._preloaded, slot_file)


def main() -> NoReturn:
    for descriptor in ipc.RESERVED_FDS:
        os.set_inheritable(descriptor, False)
    with open(ipc.SPEC_FD, "rb") as file:
        spec: messages.Spec = json.load(file)
    processes.die_with(spec["supervisor"])
    processes.set_title(f"resqd: template {spec['pool']}")
    # These are for the supervisor, but may be sent to every process. Subprocesses would inherit SIG_IGN.
    for number in ipc.CONTROL_SIGNALS:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    channel = Channel(socket.socket(fileno=ipc.CHANNEL_FD))
    try:
        Template(spec, channel).run()
    except lifecycle.Finished:
        raise
    except BaseException as error:
        report(channel, error)
        os._exit(1)
    os._exit(0)
