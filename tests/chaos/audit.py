"""Checks what the jobs wrote against the promises."""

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


def audit(folder, jobs, failed, lost_hosts):
    ends, at_the_mark, on_lost_host, interrupted = Counter(), Counter(), Counter(), 0
    for file in folder.glob("*.lane"):
        entries = array("i", file.read_bytes())
        ended = [entry for entry in entries if entry > 0]
        ends.update(ended)
        interrupted += len(entries) - 2 * len(ended)
        if file.name.split(".")[0] in lost_hosts:
            on_lost_host.update(ended[-LARGEST_BATCH:])
        elif entries and entries[-1] > 0:
            at_the_mark[entries[-1]] += 1
    repeats = {number: count - 1 for number, count in ends.items() if count > 1}
    forbidden = [
        number for number, count in repeats.items() if count > at_the_mark[number] + on_lost_host[number]
    ]
    by_lost_hosts = sum(min(count, on_lost_host[number]) for number, count in repeats.items())
    return Audit(
        lost=[number for number in range(1, jobs + 1) if number not in ends and number not in failed],
        forbidden_repeats=forbidden,
        interrupted=interrupted,
        repeats_at_the_mark=sum(min(count, at_the_mark[number]) for number, count in repeats.items()),
        repeats_of_lost_hosts=by_lost_hosts,
    )
