"""The lease scripts against a simple model, through random sequences of calls, repeats and stale calls."""

from dataclasses import dataclass, field

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from resqd.config import read_section
from resqd.config.settings import Redis
from resqd.store import Server, leases
from resqd.store.leases import Ending

WORKERS = st.sampled_from(["a", "b"])
ACTIONS = st.sampled_from(["", leases.FAIL, leases.RETRY, leases.SNOOZE, leases.MARK])
SMALL = st.integers(0, 5)
SOURCES = leases.Sources.of(["q"])


@dataclass
class Lease:
    batch: int = 0
    settled: int = 0
    jobs: list = field(default_factory=list)  # Of (payload, score or None).


class Machine(RuleBasedStateMachine):
    def __init__(self, redis, server):
        super().__init__()
        self.redis, self.server = redis.client, server
        self.redis.flushall()
        self.plain, self.ranked, self.failed, self.waiting, self.leases = [], {}, [], [], {}
        self.processed = self.pushed = self.finished = 0
        self.numbers = {"a": 0, "b": 0}

    @rule(count=st.integers(1, 6), score=st.none() | st.integers(-1, 1))
    def push(self, count, score):
        for self.pushed in range(self.pushed + 1, self.pushed + count + 1):  # noqa: B020
            payload = b"\xff\0%d" % self.pushed
            if score is None:
                self.plain.append(payload)
                self.redis.rpush("resque:queue:q", payload)
            else:
                self.ranked[payload] = score
                self.redis.zadd("resque:queue:q_prioritized", {payload: score})

    @rule(worker=WORKERS)
    def register(self, worker):
        leases.register(self.server, worker, "daemon", self.numbers[worker], 60)
        self.leases.setdefault(worker, Lease(self.numbers[worker]))

    @rule(worker=WORKERS, step=st.sampled_from([1, 1, 1, 0, -1, 2]), want=SMALL, done=SMALL, action=ACTIONS)
    def claim(self, worker, step, want, done, action):
        lease = self.leases.get(worker)
        number = self.numbers[worker] + step
        ending = self.ending(lease, done, action)
        batch = leases.claim(self.server, worker, number, want, SOURCES, ending)
        if not lease or step < 0:
            assert batch is None
            return
        if step:
            self.end(lease, ending if step == 1 else Ending())
            lease.batch, lease.settled, lease.jobs = number, 0, self.take(want)
            self.numbers[worker] = number
        assert batch.jobs == [payload for payload, _ in lease.jobs]

    @rule(worker=WORKERS, age=st.sampled_from([0, 0, 1]), done=SMALL, is_running=st.booleans())
    def trim(self, worker, age, done, is_running):
        kept = max(done + is_running, 1)
        lease = self.leases.get(worker)
        if lease and kept < lease.settled:
            return  # A lane's position only advances.
        leases.trim(self.server, worker, self.numbers[worker] - age, done, kept)
        if lease and not age:
            self.settle(lease, done)
            self.give_back(lease, kept)

    @rule(worker=WORKERS, age=st.sampled_from([0, 0, 1]), done=SMALL, action=ACTIONS, is_alive=st.booleans())
    def close(self, worker, age, done, action, is_alive):
        lease = self.leases.get(worker)
        ending = self.ending(lease, done, action)
        closed = leases.close(
            self.server, worker, self.numbers[worker] - age, ending, 600 if is_alive else None
        )
        assert closed == bool(lease and not age and not is_alive)
        if closed:
            self.end(self.leases.pop(worker), ending)

    @invariant()
    def redis_agrees_and_every_job_is_in_one_place(self):
        assert self.redis.lrange("resque:queue:q", 0, -1) == self.plain
        assert dict(self.redis.zrange("resque:queue:q_prioritized", 0, -1, withscores=True)) == self.ranked
        assert self.redis.lrange("resque:failed", 0, -1) == self.failed
        waiting = self.redis.zrange("resque:resqd:1:waiting", 0, -1)
        assert sorted(member.partition(b"\n")[2] for member in waiting) == sorted(self.waiting)
        assert int(self.redis.get("resque:stat:processed") or 0) == self.processed
        stored = [lease for worker in "ab" if (lease := leases.read(self.server, worker))]
        leased = sum(len(lease.jobs) - lease.settled for lease in stored)
        assert len(self.plain) + len(self.ranked) + leased + self.finished == self.pushed

    # The model.

    def ending(self, lease, done, action):
        payload = lease.jobs[done][0] if lease and done < len(lease.jobs) else b"none"
        return Ending(done, action, 60, [payload + b"'"] if action else [])

    def take(self, want):
        ranked = sorted(self.ranked.items(), key=lambda item: item[::-1], reverse=True)
        if (urgent := [item for item in ranked if item[1] >= 0]) or not self.plain:
            return [(payload, self.ranked.pop(payload)) for payload, _ in (urgent or ranked)[:want]]
        taken, self.plain = self.plain[:want], self.plain[want:]
        return [(payload, None) for payload in taken]

    def settle(self, lease, done):
        newly = max(0, min(done, len(lease.jobs)) - lease.settled)
        lease.settled += newly
        self.processed += newly
        self.finished += newly

    def give_back(self, lease, kept):
        lease.jobs, rest = lease.jobs[:kept], lease.jobs[kept:]
        self.plain[:0] = [payload for payload, score in rest if score is None]
        self.ranked |= {payload: score for payload, score in rest if score is not None}

    def end(self, lease, ending):
        self.settle(lease, ending.done)
        if ending.action and ending.done == lease.settled < len(lease.jobs):
            if ending.action == leases.MARK:
                lease.jobs[ending.done] = ending.data[0], lease.jobs[ending.done][1]
            else:
                (self.failed if ending.action == leases.FAIL else self.waiting).extend(ending.data)
                self.processed += ending.action != leases.SNOOZE
                self.finished += 1
                lease.settled += 1
        self.give_back(lease, lease.settled)


def test_the_scripts_match_the_model(redis):
    server = Server(read_section(Redis, {"url": redis.url}))
    options = {"max_examples": 120, "stateful_step_count": 50, "deadline": None, "derandomize": True}
    run_state_machine_as_test(
        lambda: Machine(redis, server), settings=settings(**options, suppress_health_check=list(HealthCheck))
    )
