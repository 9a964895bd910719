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
from resqd.logs.tracebacks import report
from resqd.model import ids
from resqd.store import leases
from resqd.system import offspring, processes
from resqd.worker import lifecycle
from resqd.worker.context import Shared
from resqd.worker.process import Worker


class Template:
    def __init__(self, spec: ipc.Spec, channel: ipc.Channel) -> None:
        self._spec, self._channel = spec, channel
        self._shared = Shared(spec, channel)
        fix_default_client(Client.from_server(self._shared.server))

    def run(self) -> None:
        if self._spec["preload"] != "false":
            preload = self._shared.preload
            with preload.watching():
                self._shared.load()
            self._shared.server.close()
            gc.collect()  # Garbage may hold files open.
            if self._spec["preload"] == "auto" and (obstacle := preload.obstacle()):
                self._channel.send("cannot_preload", why=f"importing left {obstacle}")
                return
            preload.finish()
        if self._shared.config.code(self._spec["pool"]).virtualenv:
            self._try_redis()
        leases.prepare(self._shared.server)
        gc.collect()
        gc.freeze()  # Else the collector would touch, and so copy, every page in every worker.
        self._channel.send("ready")
        while True:
            name, descriptors, _, _ = socket.recv_fds(self._channel.socket, ids.TOKEN_LENGTH, 3)
            if not name:
                return
            self._fork(name.decode(), *descriptors)
            for descriptor in descriptors:
                os.close(descriptor)

    def _try_redis(self) -> None:
        try:
            self._shared.server.call("PING")
        except StoreError as error:
            self._channel.send("no_redis", message=f"its virtualenv's Python {error}", backtrace=[])
        self._shared.server.close()

    def _fork(self, slot_file: str, channel: int, output_read: int, output_write: int) -> None:
        """Fork twice, so that the worker becomes the supervisor's child and outlives this process."""
        try:
            if between := os.fork():
                with suppress(ChildProcessError):  # Job code may reap children itself.
                    os.waitpid(between, 0)
                return
        except OSError as error:
            report(ipc.Channel(socket.socket(fileno=os.dup(channel))), error)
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
        self._shared.capture.print_to(output_write)
        os.close(output_write)
        os.close(channel)
        os.set_inheritable(output_read, False)
        if self._shared.pool.threads == 1:
            self._shared.capture.watch_pipe(output_read)
        self._shared.attach(slot_file)
        Worker(self._shared).run()


def main() -> NoReturn:
    for descriptor in (ipc.CHANNEL_FD, ipc.LOG_FD, ipc.WAKE_READ_FD, ipc.WAKE_WRITE_FD):
        os.set_inheritable(descriptor, False)
    with open(ipc.SPEC_FD, "rb") as file:
        spec: ipc.Spec = json.load(file)
    processes.die_with(spec["supervisor"])
    processes.set_title(f"resqd: template {spec['pool']}")
    # These are for the supervisor, but may be sent to every process. Subprocesses would inherit SIG_IGN.
    for number in ipc.CONTROL_SIGNALS:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    channel = ipc.Channel(socket.socket(fileno=ipc.CHANNEL_FD))
    try:
        Template(spec, channel).run()
    except lifecycle.Finished:
        raise
    except BaseException as error:
        report(channel, error)
        os._exit(1)
    os._exit(0)
