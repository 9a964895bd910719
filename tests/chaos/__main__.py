"""Runs numbered jobs under random faults, then checks that none was lost or wrongly repeated."""

import argparse
import random
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import resqd
from tests.chaos.audit import audit
from tests.chaos.fleet import POOLS, Fleet

KINDS = [  # A job, its queue, and how common each length in seconds is.
    ("Numbered", "default", {0: 10_000, 0.001: 200, 0.03: 20, 0.3: 2}),
    ("Awaiting", "async", {0: 5000, 0.001: 2000, 0.01: 3000, 0.3: 2}),
]
PRIORITIES = [None, None, None, 5, 0, -5]


def enqueue(fleet, numbers, chance):
    with closing(resqd.Client(fleet.redis.url)) as client:
        for start in range(0, len(numbers), 500):
            part = numbers[start : start + 500]
            job, queue, seconds = chance.choice(KINDS)
            lengths = chance.choices(list(seconds), list(seconds.values()), k=len(part))
            client.enqueue_many(
                job, zip(part, lengths, strict=True), queue=queue, priority=chance.choice(PRIORITIES)
            )


def backlog(redis):
    keys = [f"resque:queue:{queue}" for _, queue, _ in KINDS]
    return sum(redis.client.llen(key) + redis.client.zcard(f"{key}_prioritized") for key in keys)


def is_settled(fleet):
    """Nothing is queued, waiting or leased, at one instant, and no lost host is left to recover."""
    script = """
        for _, lease in ipairs(redis.call('KEYS', 'resque:resqd:1:lease:*')) do
            for _, field in ipairs(redis.call('HKEYS', lease)) do
                if tonumber(field) then return false end
            end
        end
        return #redis.call('KEYS', 'resque:queue:*') + redis.call('EXISTS', 'resque:resqd:1:waiting') == 0
            and redis.call('ZCARD', 'resque:resqd:1:daemons') == tonumber(ARGV[1])
    """
    return fleet.redis.client.eval(script, 0, len(POOLS))


def run(folder, jobs, faults, seed):
    chance, struck, share = random.Random(seed), Counter(), -(-jobs // faults)
    with closing(Fleet(folder, seed)) as fleet:
        until = fleet.daemons[0].until
        for first in range(1, jobs + 1, share):
            # Each fault finds the workers busy.
            enqueue(fleet, range(first, min(first + share, jobs + 1)), chance)
            struck[fleet.strike()] += 1
            until(lambda: backlog(fleet.redis) < share, timeout=120)
        until(lambda: is_settled(fleet), timeout=120)
        failed = {record["payload"]["args"][0] for record in fleet.redis.failures()}
        print("Faults:", ", ".join(f"{count} {name}" for name, count in struck.most_common()), end="")
        print(f", {fleet.proxy.lost} lost replies")
        print(f"In the failed list, after three deaths: {len(failed)}")
        return audit(fleet.ledger.folder, jobs, failed, fleet.lost_hosts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    options, began = parser.parse_args(), time.monotonic()
    with TemporaryDirectory(prefix="resqd-chaos-") as folder:
        found = run(Path(folder), options.jobs, options.faults, options.seed)
    print(f"Runs cut short and run again: {found.interrupted}")
    print(f"Repeats after a kill between the last line and the completion mark: {found.repeats_at_the_mark}")
    print(f"Repeats from the last batches of lost hosts: {found.repeats_of_lost_hosts}")
    print(f"Forbidden repeats: {len(found.forbidden_repeats)} {found.forbidden_repeats[:10] or ''}")
    print(f"Lost: {len(found.lost)} {found.lost[:10] or ''}")
    print(f"{options.jobs:,} jobs, seed {options.seed}, {time.monotonic() - began:.0f} s")
    return bool(found.lost or found.forbidden_repeats)


if __name__ == "__main__":
    sys.exit(main())
