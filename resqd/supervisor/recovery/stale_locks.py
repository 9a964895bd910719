"""Frees the uniqueness locks of jobs that another program has removed, as resque-web's Remove Queue does.

Only a search of every place at once proves that a job is gone, and that can block Redis. So it is made
only for jobs that two searches in short steps have both missed.
"""

import time
from collections.abc import Collection, Iterator
from itertools import chain, islice

from resqd.logs import log
from resqd.model.queue_names import QueueSelector
from resqd.store import Server, locks, workers
from resqd.wire.dates import read_time

_STEP = 500
_STEPS_OF_HOLDERS = 50  # Each search looks for some 50,000 jobs, which bounds the memory that it takes.
_SHOWN_WITHIN = 2.0  # Another Resque's worker takes a job first, and only then records that it is running it.


def audit(server: Server, queue: str, schedule_locks: Collection[str] = ()) -> Iterator[None]:
    """Check each lock that was taken for a queue. It yields after each short step."""
    batches = locks.holders(server, queue)
    for first in batches:
        suspects: set[bytes] = set()
        for batch in chain([first], islice(batches, _STEPS_OF_HOLDERS)):
            suspects.update(batch)
            yield
        if _is_served_elsewhere(server, queue):
            ticks = {one for one in suspects if one.decode().partition(".")[0] in schedule_locks}
            yield from _release_finished(server, queue, ticks)
        else:
            yield from _search_twice(server, queue, suspects)
        if suspects:
            yield from _release(server, queue, suspects)


def _release_finished(server: Server, queue: str, ticks: set[bytes]) -> Iterator[None]:
    """A schedule whose job another Resque runs would otherwise fire only each time that its lock expires."""
    suspects = _not_running_elsewhere(server, ticks)
    yield from _search_twice(server, queue, suspects)
    if gone := suspects and set(locks.missing(server, queue, suspects)):
        shown_by = time.monotonic() + _SHOWN_WITHIN
        while time.monotonic() < shown_by:
            time.sleep(0.002)
            yield
        locks.release(server, list(_not_running_elsewhere(server, gone)))


def _not_running_elsewhere(server: Server, holders: set[bytes]) -> set[bytes]:
    records = workers.other_records(server) if holders else []
    return {holder for holder in holders if not any(holder in record for record in records)}


def _search_twice(server: Server, queue: str, suspects: set[bytes]) -> Iterator[None]:
    yield from _clear_suspects(server, queue, suspects)
    yield from _clear_suspects(server, queue, suspects)


def _clear_suspects(server: Server, queue: str, suspects: set[bytes]) -> Iterator[None]:
    """Drop from the set those whose jobs are found, or have ended meanwhile."""
    for found in locks.search(server, queue) if suspects else ():
        suspects.difference_update(found)
        if not suspects:
            return
        yield
    for part in _parts(list(suspects)):
        suspects -= set(part).difference(locks.still_holding(server, queue, part))
        yield


def _release(server: Server, queue: str, suspects: set[bytes]) -> Iterator[None]:
    # Another Resque's worker may be running the job, and will not say when it ends.
    only_expired, released = _is_served_elsewhere(server, queue), 0
    for part in _parts(list(suspects) if only_expired else locks.missing(server, queue, suspects)):
        released += locks.release(server, part, only_expired)
        yield
    if released and not only_expired:
        log.warning("locks.freed", queue=queue, locks=released, why="their jobs are no longer in Redis")


def _is_served_elsewhere(server: Server, queue: str) -> bool:
    for worker, heartbeat in workers.other_workers(server).items():
        selector = QueueSelector(worker.split(":", 2)[-1].split(","), server.suffix)
        stored_names = [queue, queue + server.suffix]
        if set(selector.select(stored_names)) & set(stored_names) and _is_alive(server, heartbeat):
            return True
    return False


def _is_alive(server: Server, heartbeat: str) -> bool:
    beat = read_time(heartbeat)  # Only Ruby's workers have one.
    return beat is None or server.now() - beat < workers.PRUNED_AFTER


def _parts(holders: list[bytes]) -> list[list[bytes]]:
    return [holders[start : start + _STEP] for start in range(0, len(holders), _STEP)]
