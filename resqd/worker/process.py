"""A worker process, from its fork to its exit."""

import atexit
import faulthandler
import logging
import os
import signal
import sys
import threading
from types import FrameType

from resqd import ipc, processes
from resqd.jobs import Declared
from resqd.log import log
from resqd.worker import catalog
from resqd.worker.event_loop import complete
from resqd.worker.lane import Lane
from resqd.worker.shared import Shared
from resqd.worker.tracebacks import describe, report


class Worker:
    def __init__(self, shared: Shared, preloaded: catalog.Catalog | None) -> None:
        self._shared, self._preloaded = shared, preloaded
        self._lanes: list[Lane] = []

    def run(self) -> None:
        shared = self._shared
        self._prepare()
        shared.catalog = self._preloaded or self._load()
        for hook in Declared.on_worker_start:
            complete(hook())
        self._handle_signals()  # Again, since job code may have taken them while loading.
        threading.Thread(target=shared.gate.listen, name="resqd orders", daemon=True).start()
        shared.channel.send("ready")
        if shared.pool.threads == 1:
            self._run_lane(0)
        else:
            self._run_threads()
        self._finish()

    def _prepare(self) -> None:
        shared = self._shared
        processes.set_title(f"resqd: worker {shared.spec['pool']}")
        shared.slot_file.lock()
        shared.capture.on_broken = lambda: shared.gate.retire("a job closed the log's descriptor")
        atexit._clear()  # What the template registered is the template's to clean up.
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()  # Unlike the random module, it would repeat itself in every worker.
        os.register_at_fork(after_in_child=_release_signals)
        self._handle_signals()

    def _handle_signals(self) -> None:
        for number in ipc.STOP_SIGNALS:
            signal.signal(number, lambda number, _: self._shared.gate.retire(signal.Signals(number).name))
        signal.signal(ipc.INTERRUPT, self._interrupt)
        faulthandler.enable(self._shared.slot_file.file)
        faulthandler.register(ipc.DUMP_STACKS, self._shared.slot_file.file)

    def _load(self) -> catalog.Catalog:
        loaded = catalog.load(self._shared.config, self._shared.spec)
        self._shared.channel.send("loaded", **loaded.describe())
        return loaded

    def _run_threads(self) -> None:
        threads = [
            threading.Thread(target=self._run_lane, args=[index], name=f"resqd lane {index}", daemon=True)
            for index in range(self._shared.pool.threads)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _run_lane(self, index: int) -> None:
        self._lanes.append(lane := Lane(self._shared, index))
        try:
            lane.run()
        except BaseException as error:
            # A job broke something that the lane needs. The supervisor settles its lease from its slot.
            report(self._shared.channel, error)
            self._shared.gate.retire("broken")

    def _interrupt(self, _number: int, _frame: FrameType | None) -> None:
        for lane in self._lanes:
            lane.runner.interrupt_if_due()

    def _finish(self) -> None:
        self._shared.bell.ring()  # In case the last ring was meant for this process.
        for hook in Declared.on_worker_stop:
            try:
                complete(hook())
            except BaseException as error:
                log.error("hook.failed", hook="on_worker_stop", pid=os.getpid(), **describe(error)._asdict())
        atexit._run_exitfuncs()
        logging.shutdown()
        self._shared.capture.flush(None)
        processes.kill_descendants(os.getpid())


def _release_signals() -> None:
    """A job's own child processes must die of SIGTERM as usual."""
    for number in ipc.CONTROL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
