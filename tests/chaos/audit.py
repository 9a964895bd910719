"""Checks what the jobs wrote against the promises.

A run that ended, and that another run of its job followed, is a repeat. Each needs an excuse of its own.
"""

from array import array
from collections import Counter
from typing import NamedTuple

LARGEST_BATCH = 1000


class Audit(NamedTuple):
    lost: list
    forbidden_repeats: list
    interrupted: int  # Runs that started and did not end.
    repeats_at_the_mark: int  # Killed between their last line and their completion mark.
    repeats_of_lost_hosts: int


def read(file):
    """Pairs of a job's number, which is negative at its start, and the time at which that run started."""
    words = array("q", file.read_bytes())
    return list(zip(words[::2], words[1::2], strict=True))


def audit(folder, jobs, failed, lost_hosts):
    files, last_start, finished, interrupted = list(folder.glob("*.runs")), {}, set(), 0
    for file in files:
        for number, started in read(file):
            interrupted += 1 if number < 0 else -1
            if number < 0:
                last_start[-number] = max(started, last_start.get(-number, 0))
            else:
                finished.add(number)

    forbidden, at_the_mark, unsettled = [], 0, Counter()
    for file in files:
        process = file.name.partition(".")[0]
        host, lanes, _ = process.split("-")
        most_unsettled = LARGEST_BATCH if lanes == "1" else int(lanes)
        was_killed, entries = not (folder / f"{process}.stopped").exists(), read(file)
        for age, (number, started) in enumerate(entry for entry in reversed(entries) if entry[0] > 0):
            if started == last_start[number]:
                continue
            if host in lost_hosts and max(age, unsettled[process]) < most_unsettled:
                unsettled[process] += 1
            elif was_killed and (number, started) == entries[-1]:
                at_the_mark += 1
            else:
                forbidden.append(number)
    lost = [number for number in range(1, jobs + 1) if number not in finished and number not in failed]
    return Audit(lost, forbidden, interrupted, at_the_mark, unsettled.total())
