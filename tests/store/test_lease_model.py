"""The lease scripts against a simple model, through random sequences of calls, repeats and stale calls.

One worker has a single lane and claims batches. The other has several lanes, which end in any order.
"""

from dataclasses import dataclass, field

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from resqd.model.outcome import Outcome
from resqd.store import Server, leases, queues
from resqd.store.leases import Exchange, Position, Report, Sources
from resqd.store.pauses import Limit
from resqd.store.queues import Destination, Enqueue

LANES = {"serial": ["0"], "concurrent": ["0", "1", "2", "3"]}
WORKERS = st.sampled_from(list(LANES))
SMALL = st.integers(0, 5)
ENDINGS = st.sampled_from(["", "", "", "fail", "retry", "snooze", "postpone", "interrupted", "crashed"])
REPORTS = st.dictionaries(st.sampled_from(LANES["concurrent"]), st.tuples(SMALL, ENDINGS))
AGES = st.sampled_from([0, 0, 1])
OWN = "resque:resqd:1:"


@dataclass(eq=False)
class Job:
    number: int
    score: int | None
    is_unique: bool
    runs: int = 0  # Each rewrite of its payload adds one.

    @property
    def payload(self):
        lock = b',"unique":"%x.abc"}}' % self.number if self.is_unique else b""
        return b"\xff\0%04d/%d%s" % (self.number, self.runs, lock)


@dataclass
class Batch:
    number: int
    index: int
    jobs: list
    is_limited: bool
    settled: int = 0

    def __post_init__(self):
        self.given = len(self.jobs)


@dataclass
class Lease:
    number: int
    batches: dict = field(default_factory=dict)


class Machine(RuleBasedStateMachine):
    def __init__(self, redis, server, limit):
        super().__init__()
        self.redis, self.server, self.limit = redis.client, server, limit
        self.redis.flushall()
        self.plain, self.ranked, self.failed, self.waiting, self.crashed = [], [], [], [], []
        self.leases, self.last_exchange, self.numbers = {}, {}, dict.fromkeys(LANES, 0)
        self.locked = set()
        self.processed = self.pushed = self.finished = self.starts = 0

    @rule(count=st.integers(1, 6), score=st.none() | st.integers(-1, 1), is_unique=st.booleans())
    def push(self, count, score, is_unique):
        jobs = [Job(self.pushed + n, score, is_unique) for n in range(count)]
        to, payloads = Destination.of("q", score, "_prioritized"), [job.payload for job in jobs]
        request = Enqueue("enqueue_each", to, payloads, unique_for=600 if is_unique else None)
        assert queues.enqueue(self.server, request) == count
        (self.plain if score is None else self.ranked).extend(jobs)
        self.pushed += count
        self.locked |= {job.number for job in jobs if is_unique}

    @rule(worker=WORKERS, forgotten=st.sets(st.sampled_from(LANES["concurrent"]), max_size=1))
    def register(self, worker, forgotten):
        lease = self.leases.setdefault(worker, Lease(self.numbers[worker]))
        held = {lane: batch.number for lane, batch in lease.batches.items() if lane not in forgotten}
        assert leases.register(self.server, worker, "daemon", 60, lease.number, held | {"9": 1}) == len(held)
        for lane in forgotten & lease.batches.keys():
            self.end(lease, lane, 0, "")
        self.last_exchange.pop(worker, None)

    @rule(worker=WORKERS, endings=REPORTS, want=SMALL)
    def claim(self, worker, endings, want):
        lease, number = self.leases.get(worker), self.numbers[worker] + 1
        batches = lease.batches if lease else {}
        endings = {lane: ending for lane, ending in endings.items() if lane in batches}
        free = [lane for lane in LANES[worker] if lane in endings or lane not in batches]
        done = [lane for lane, (count, _) in endings.items() if count >= batches[lane].given]
        reports = [self.report(lease, lane, *ending) for lane, ending in endings.items() if lane not in done]
        exchange = Exchange(done, reports, free[:want], want if worker == "serial" else 1)
        exchange.done_size = batches[done[0]].given if done else 1
        claimed = self.send(worker, number, exchange)
        if not lease:
            assert claimed is None
            return
        for lane in [*(report.lane for report in reports), *done]:
            self.end(lease, lane, *endings[lane])
        lease.number = self.numbers[worker] = number
        self.last_exchange[worker] = exchange
        self.take(lease, exchange, claimed)
        assert claimed == self.payloads_claimed(lease)

    @rule(worker=WORKERS)
    def repeat_the_last_claim(self, worker):
        if exchange := self.last_exchange.get(worker):
            assert self.send(worker, self.numbers[worker], exchange) == self.payloads_claimed(
                self.leases[worker]
            )

    @rule(worker=WORKERS, step=st.sampled_from([-1, 2]))
    def claim_out_of_turn(self, worker, step):
        assert self.send(worker, self.numbers[worker] + step, Exchange(["0"], [], LANES[worker])) is None

    @rule(age=AGES, done=SMALL, is_running=st.booleans())
    def trim(self, age, done, is_running):
        batch = self.leases["serial"].batches.get("0") if "serial" in self.leases else None
        kept = max(done + is_running, 1)
        if batch and kept >= batch.settled:  # A lane's position only advances.
            leases.trim(self.server, "serial", Position("0", batch.number - age, done), kept)
            if not age:
                self.settle(batch, done)
                self.give_back(batch, kept, 0)

    @rule(worker=WORKERS, age=AGES, endings=REPORTS, is_alive=st.booleans())
    def close(self, worker, age, endings, is_alive):
        lease = self.leases.get(worker)
        endings = {lane: ending for lane, ending in endings.items() if lease and lane in lease.batches}
        reports = [self.report(lease, lane, *ending) for lane, ending in endings.items()]
        closed = leases.close(
            self.server, worker, self.numbers[worker] - age, reports, 600 if is_alive else None
        )
        assert closed == bool(lease and not age and not is_alive)
        if closed:
            latest_first = sorted(lease.batches.items(), key=lambda item: (-item[1].number, -item[1].index))
            for lane, _ in latest_first:
                self.end(lease, lane, *endings.get(lane, (0, "")))
            del self.leases[worker]
            self.last_exchange.pop(worker, None)

    @invariant()
    def redis_agrees_and_every_job_is_in_one_place(self):
        redis = self.redis
        assert redis.lrange("resque:queue:q", 0, -1) == [job.payload for job in self.plain]
        ranked = dict(redis.zrange("resque:queue:q_prioritized", 0, -1, withscores=True))
        assert ranked == {job.payload: job.score for job in self.ranked}
        assert redis.lrange("resque:failed", 0, -1) == self.failed
        waiting = [member.partition(b"\n")[2] for member in redis.zrange(f"{OWN}waiting", 0, -1)]
        assert sorted(waiting) == sorted(self.waiting)
        assert int(redis.get("resque:stat:processed") or 0) == self.processed
        stored = [batch for worker in self.leases for batch in leases.read(self.server, worker).batches]
        leased = sum(len(batch.payloads) - batch.settled for batch in stored)
        assert len(self.plain) + len(self.ranked) + leased + self.finished == self.pushed

    @invariant()
    def locks_and_limits_agree(self):
        assert {int(key.rpartition(b":")[2], 16) for key in self.redis.keys(f"{OWN}unique:*")} == self.locked
        assert self.redis.hlen(f"{OWN}holders") == self.redis.scard(f"{OWN}holders:q") == len(self.locked)
        assert self.redis.scard(f"{OWN}running:q") == (self.places() if self.limit.max_running else 0)
        assert self.redis.llen(f"{OWN}starts:q") == (self.starts if self.limit.jobs else 0)

    def send(self, worker, number, exchange):
        sources = Sources.of(["q"], {"q": self.limit} if self.limit != Limit() else None)
        claimed = leases.claim(self.server, worker, number, exchange, sources, bool(self.limit.max_running))
        return claimed and [payload for _, payloads in claimed.jobs for payload in payloads]

    def report(self, lease, lane, done, ending):
        jobs = lease.batches[lane].jobs
        if not ending or done >= len(jobs):
            return Report(lane, done)
        rewritten = Job(**vars(jobs[done]) | {"runs": jobs[done].runs + 1}).payload
        if ending in ("interrupted", "crashed"):
            return Report(lane, done, None, [rewritten], needs_verdict=ending == "crashed")
        return Report(lane, done, Outcome(ending, rewritten, 60))

    # The model.

    def places(self):
        return sum(batch.is_limited for lease in self.leases.values() for batch in lease.batches.values())

    def payloads_claimed(self, lease):
        batches = sorted(
            (one for one in lease.batches.values() if one.number == lease.number), key=lambda one: one.index
        )
        return [job.payload for batch in batches for job in batch.jobs]

    def take(self, lease, exchange, claimed):
        if not exchange.lanes:
            return
        hinted = {
            job.payload: job
            for job, runs in self.crashed
            if job.runs == runs and job in self.plain + self.ranked
        }
        if hinted:  # Any of them comes first, whatever the limit.
            job = hinted[claimed[0]]
            self.crashed.remove((job, job.runs))
            (self.plain if job.score is None else self.ranked).remove(job)
            lease.batches[exchange.lanes[0]] = Batch(lease.number, 0, [job], is_limited=False)
            return
        for index, lane in enumerate(exchange.lanes):
            ranked = sorted(self.ranked, key=lambda job: (job.score, job.payload), reverse=True)
            part = [job for job in ranked if job.score >= 0] or self.plain or ranked
            jobs = part[: min(exchange.batch_size, (self.limit.jobs or 10**6) - self.starts)]
            if not jobs or self.places() >= (self.limit.max_running or 10**6):
                return
            self.plain = [job for job in self.plain if job not in jobs]
            self.ranked = [job for job in self.ranked if job not in jobs]
            lease.batches[lane] = Batch(lease.number, index, jobs, is_limited=True)
            self.starts += len(jobs)

    def settle(self, batch, done):
        for job in batch.jobs[batch.settled : done]:
            self.locked.discard(job.number)
            batch.settled += 1
            self.processed += 1
            self.finished += 1

    def give_back(self, batch, kept, started):
        batch.jobs, rest = batch.jobs[:kept], batch.jobs[kept:]
        self.plain[:0] = [job for job in rest if job.score is None]
        self.ranked += [job for job in rest if job.score is not None]
        self.starts -= max(0, len(rest) - started) * batch.is_limited

    def end(self, lease, lane, done, ending):
        batch = lease.batches.pop(lane)
        self.settle(batch, done)
        is_cut_short = ending in ("interrupted", "crashed") and done < len(batch.jobs)
        if ending and done == batch.settled < len(batch.jobs):
            job = batch.jobs[done]
            job.runs += 1
            if ending == "crashed":
                self.crashed.append((job, job.runs))
            if not is_cut_short:
                (self.failed if ending == "fail" else self.waiting).append(job.payload)
                self.locked -= {job.number} if ending == "fail" else set()
                self.processed += ending in ("fail", "retry")
                self.starts -= ending == "postpone" and batch.is_limited
                self.finished += 1
                batch.settled += 1
        self.give_back(batch, batch.settled, is_cut_short)


@pytest.mark.parametrize(
    "limit", [Limit(), Limit(max_running=3), Limit(None, 9, 600.0)], ids=["free", "places", "rate"]
)
def test_the_scripts_match_the_model(redis, limit):
    server = Server.at(redis.url)
    options = {"max_examples": 60, "stateful_step_count": 60, "deadline": None, "derandomize": True}
    run_state_machine_as_test(
        lambda: Machine(redis, server, limit),
        settings=settings(**options, suppress_health_check=list(HealthCheck)),
    )


@pytest.mark.parametrize(("kept", "processed", "left"), [(None, 4, 0), (4, 4, 0), (3, 3, 1)])
def test_a_batch_that_succeeded_whole_is_counted_once_even_if_trimmed(redis, kept, processed, left):
    server, sources = Server.at(redis.url), Sources.of(["q"])
    redis.client.rpush("resque:queue:q", *"abcd")
    leases.register(server, "serial", "daemon", 60, 0, {})
    leases.claim(server, "serial", 1, Exchange(lanes=["0"], batch_size=4), sources, has_places=False)
    if kept:
        leases.trim(server, "serial", Position("0", 1, 2), kept)
    leases.claim(server, "serial", 2, Exchange(done=["0"], done_size=4), sources, has_places=False)
    assert int(redis.client.get("resque:stat:processed")) == processed
    assert redis.client.llen("resque:queue:q") == left
    assert not redis.client.hexists(f"{OWN}lease:serial", "trimmed")
    assert not leases.read(server, "serial").batches
