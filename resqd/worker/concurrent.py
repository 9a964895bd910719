"""A worker with many lanes. One call hands in whatever has ended, and claims a job for each free lane.

Nothing is claimed ahead. A lane's slot says how its job ended until that call has returned.
"""

import asyncio
import gc
import math
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from resqd.ipc import messages
from resqd.ipc.slots import Phase, Slot, State
from resqd.model import ids
from resqd.model.metadata import Interruption
from resqd.model.outcome import Outcome
from resqd.store.leases import Exchange, Lane, Report
from resqd.wire.payload import LARGE
from resqd.worker import leftovers, retrying
from resqd.worker.claimer import Abandoned, Claimer
from resqd.worker.context import Context
from resqd.worker.runs import Run, Runs

_FEWEST_ASKED, _MOST_ASKED = 8, 1000  # Starting small leaves a share of a burst to other workers.
_WEIGHTED_ASKED = 12  # Small, so that shares even out quickly.
# With many jobs running, a short pause gathers more of them into each call.
_PAUSE_FOR_EACH_JOB, _LONGEST_PAUSE = 2e-6, 0.002
_SUSPECT_WAITS = 1.0
_OBJECTS_OF_A_JOB = 20
_MOST_BYTES_HANDED_IN = 2**21  # Redis may have to read the payloads of the jobs that it settles.


class ConcurrentWorker:
    def __init__(self, context: Context) -> None:
        self._context, self._control, self._slot_file = context, context.control, context.slot_file
        self._claimer = Claimer(context, self._held, self._is_working)
        self._runs = Runs(context)
        self._slots: dict[Lane, Slot] = {}
        self._free: list[Lane] = []
        self._taken: dict[Lane, Run] = {}
        self._handing_in: list[Run] = []
        self._suspects: deque[Run] = deque()  # They wait until they can run alone.
        self._has_turn = False
        self._turn_asked_in = 0  # The number of a claim.
        self._alone: Run | None = None  # The suspect that started last.
        self._asked = _FEWEST_ASKED
        self._most_asked = (
            max(_WEIGHTED_ASKED, context.pool.threads // 10) if context.pool.weights else _MOST_ASKED
        )
        self._next_claim_at = 0.0

    def serve(self) -> None:
        """Until the process has retired and its jobs have ended."""
        self._control.also_wake_on(self._runs.wake_pipe)
        # Else the collector would go through the objects of all running jobs again and again.
        youngest, *older = gc.get_threshold()
        gc.set_threshold(youngest and max(youngest, _OBJECTS_OF_A_JOB * self._context.pool.threads), *older)
        self._claimer.register()
        try:
            is_woken = True
            while self._taken or not self._control.is_retiring:
                self._tend_suspects()
                if is_woken or self._runs.ended or (self._claimer.may_be_more and self._room()):
                    self._exchange(is_woken)
                    is_woken = False
                else:
                    is_woken = self._sleep()
            self._claimer.close([])
        except BaseException:
            self._control.retire("broken")  # Now, so that it is not left idle until its last job ends.
            raise
        finally:
            while self._is_working():  # Even if the lease is abandoned, jobs may finish.
                time.sleep(0.01)
            self._runs.close()

    def interrupt_overdue(self) -> None:
        now = time.monotonic()
        for run in list(self._taken.values()):
            if run.slot.deadline <= now or run.slot.is_cancelled:
                self._runs.interrupt_if_due(run)

    def tasks(self) -> Iterator[tuple[Slot, "asyncio.Task[Any]"]]:
        for run in list(self._taken.values()):
            if task := run.task or ((runner := run.runner) and runner.task):
                yield run.slot, task

    def _held(self) -> dict[Lane, int]:
        return {lane: run.number for lane, run in self._taken.items()}

    def _is_working(self) -> bool:
        return len(self._taken) > len(self._runs.ended) + len(self._handing_in) + len(self._suspects)

    def _room(self) -> int:
        """How many more jobs it may take."""
        if not self._control.is_open or self._has_turn:
            return 0
        room = self._slot_file.granted - len(self._taken) + len(self._handing_in)
        return min(room, self._claimer.jobs_left)

    def _sleep(self) -> bool:
        self._report_draining()
        self._runs.is_awaited = True
        is_woken = not self._runs.ended and self._control.sleep(wants_work=self._room() > 0)
        self._runs.is_awaited = False
        return is_woken

    def _exchange(self, is_woken: bool) -> None:
        if not is_woken and (pause := self._next_claim_at - time.monotonic()) > 0:
            time.sleep(pause)
        self._handing_in = runs = self._take_ended()
        if self._runs.is_broken:
            raise Abandoned
        self._check_leftovers([run for run in runs if run.interruption])
        if runs:
            self._claimer.check_memory()
        # Even an idle worker gets here twice a minute, when the supervisor has it check in.
        if self._runs.is_loop_stuck(self._taken.values()):
            self._control.retire_with_leftovers("code outside any job has blocked the event loop")
        self._free += [run.lane for run in runs]
        lanes = self._free_lanes(min(self._room(), max(self._asked, len(runs)), self._most_asked))
        done = [run.lane for run in runs if run.report is None]
        reports = [run.report for run in runs if run.report] if len(done) < len(runs) else []

        self._next_claim_at = time.monotonic() + min(len(self._taken) * _PAUSE_FOR_EACH_JOB, _LONGEST_PAUSE)
        claimed = self._claimer.claim(Exchange(done, reports, lanes, 1, look_for_more=is_woken))

        for run in runs:
            del self._taken[run.lane]
        self._handing_in, filled = [], 0
        for queue, payloads in claimed:
            self._start(queue, lanes[filled : filled + len(payloads)], payloads)
            filled += len(payloads)
        self._free += reversed(lanes[filled:])
        self._asked = max(_FEWEST_ASKED, 4 * filled)
        self._report_draining()

    def _take_ended(self) -> list[Run]:
        ended = self._runs.ended
        runs = [ended.popleft() for _ in range(min(len(ended), _MOST_ASKED))]
        size = sum([len(run.payload) for run in runs])
        while size > _MOST_BYTES_HANDED_IN and len(runs) > 1:
            size -= len(runs[-1].payload)
            ended.appendleft(runs.pop())
        return runs

    def _free_lanes(self, count: int) -> list[Lane]:
        while len(self._free) < count:
            lane = str(index := len(self._slots))
            self._slots[lane] = self._slot_file.slot(index)
            self._free.insert(0, lane)
            self._slot_file.lanes_used = index + 1
        return [self._free.pop() for _ in range(count)]

    def _start(self, queue: str, lanes: list[Lane], payloads: list[bytes]) -> None:
        read, number = self._context.plans.for_queue(queue).read, self._claimer.number
        slot_file, is_unwanted = self._slot_file.path.name, self._control.is_retiring
        runs, samples = [], {}
        for lane, payload in zip(lanes, payloads, strict=True):
            slot = self._slots[lane]
            if (
                is_large := len(payload) >= LARGE
            ):  # If reading it exhausts the memory, that counts against it.
                slot.begin_only_job(number, math.inf, 0)
            job, plan = read(payload, ids.job_id(slot_file, slot.lane, number, 0))
            if is_large:
                slot.set_state(State.BETWEEN)
            self._taken[lane] = run = Run(lane, slot, number, job, plan, payload)
            samples[job.name] = payload
            if (
                job.metadata.interruption is None
                or is_unwanted
                or self._may_run(run, job.metadata.interruption)
            ):
                runs.append(run)
        if is_unwanted:
            self._give_back(runs)
        else:
            self._runs.start(runs)
            self._claimer.spend(queue, len(payloads), samples)

    def _may_run(self, run: Run, interruption: Interruption) -> bool:
        """For a job whose last run was cut short. If it may not run now, this deals with it."""
        if failed := retrying.judge(run.job, interruption, run.plan.policy):
            self._runs.fail_unstarted(run, failed)
        elif not retrying.must_run_alone(run.job, interruption):
            return True
        elif self._take_turn():
            self._suspects.append(run)
        else:  # Another process is held up by suspects already, and one is enough.
            run.report = Report(run.lane, 0, Outcome("postpone", run.payload, _SUSPECT_WAITS))
            self._runs.ended.append(run)
        return False

    def _take_turn(self) -> bool:
        """Redis is asked only once for all the suspects that a claim has brought."""
        if not self._has_turn and self._turn_asked_in != self._claimer.number:
            self._turn_asked_in = self._claimer.number
            self._has_turn = self._claimer.take_turn_alone(is_wanted=True)
        return self._has_turn

    def _tend_suspects(self) -> None:
        if not self._has_turn:
            return
        if self._suspects and not self._control.is_open and self._claimer.jobs_left:
            self._give_back(list(self._suspects))
            self._suspects.clear()
        elif self._suspects and len(self._taken) == len(self._suspects):
            self._alone = self._suspects.popleft()
            self._runs.start([self._alone])
        elif not self._suspects and not (self._alone and self._alone.lane in self._taken):
            self._has_turn, self._alone = self._claimer.take_turn_alone(is_wanted=False), None
            self._claimer.may_be_more = True

    def _give_back(self, runs: list[Run]) -> None:
        for run in reversed(runs):  # Each goes to the head of its queue.
            run.report = Report(run.lane)
            self._runs.ended.append(run)

    def _check_leftovers(self, interrupted: list[Run]) -> None:
        if interrupted and not self._control.has_leftovers:
            since = min(run.slot.started for run in interrupted)
            if leftovers.may_remain([run.job for run in interrupted], since):
                self._control.retire_with_leftovers("an interrupted job left work running")

    def _report_draining(self) -> None:
        """While it retires, each lane that it gives up is one more for its successor."""
        slot_file = self._slot_file
        if self._control.is_retiring and (
            slot_file.phase != Phase.DRAINING or slot_file.lanes_kept != len(self._taken)
        ):
            slot_file.lanes_kept, slot_file.phase = len(self._taken), Phase.DRAINING
            self._context.channel.send(messages.SlotsChanged())
