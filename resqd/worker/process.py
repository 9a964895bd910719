"""A worker process, from its fork to its exit."""

import os
from pathlib import Path
from typing import NoReturn

from resqd.ipc import messages
from resqd.ipc.slots import Phase, SlotFile
from resqd.logs.tracebacks import report
from resqd.model import ids
from resqd.system import processes
from resqd.worker import lifecycle
from resqd.worker.claim_control import ClaimControl
from resqd.worker.claimer import Abandoned
from resqd.worker.concurrent import ConcurrentWorker
from resqd.worker.context import Context, Setup
from resqd.worker.fork_per_job import ForkPerJob
from resqd.worker.lifecycle import Preloaded
from resqd.worker.serial import SerialWorker


def run(setup: Setup, preloaded: Preloaded | None, slot_file_name: str) -> NoReturn:
    context = _attach(setup, preloaded, slot_file_name)
    worker = SerialWorker(context) if setup.pool.threads == 1 else ConcurrentWorker(context)
    if isinstance(worker, SerialWorker) and context.forks_per_job:
        worker.forker = ForkPerJob(context, lambda: lifecycle.enter(context, preloaded, worker))
        worker.forker.prepare()
    else:
        lifecycle.enter(context, preloaded, worker)
    setup.channel.send(messages.Ready())
    _serve(context, worker)
    context.control.wake_another()  # In case the last wake-up was meant for this process.
    if context.forks_per_job:
        os._exit(0)  # Only its children have run job code.
    lifecycle.leave(context)


def _attach(setup: Setup, preloaded: Preloaded | None, slot_file_name: str) -> Context:
    processes.set_title(f"resqd: worker {setup.spec['pool']}")
    slot_file = SlotFile(Path(setup.spec["run_dir"], slot_file_name))
    slot_file.lock()
    slot_file.group, slot_file.session = os.getpgrp(), os.getsid(0)
    worker_id = ids.worker_id(os.getpid(), slot_file_name, setup.pool.queues)
    setup.channel.send(messages.Hello(os.getpid(), worker_id))
    control = ClaimControl(slot_file, setup.channel)
    setup.capture.on_broken = lambda: control.retire("a job closed the log's descriptor")
    return Context(
        **vars(setup),
        plans=preloaded.plans if preloaded else lifecycle.load(setup),
        worker_id=worker_id,
        slot_file=slot_file,
        control=control,
        forks_per_job=preloaded is not None and setup.pool.max_jobs == setup.pool.threads == 1,
    )


def _serve(context: Context, worker: SerialWorker | ConcurrentWorker) -> None:
    """Unless this ends with the lease closed, the supervisor settles it from the slots."""
    try:
        context.control.await_grant()
        if not context.control.is_retiring:
            worker.serve()
        context.slot_file.phase = Phase.CLOSED
        context.channel.send(messages.SlotsChanged())
    except Abandoned:
        pass
    except BaseException as error:  # A job has broken something that the worker needs.
        report(context.channel, error)
        context.control.retire("broken")
