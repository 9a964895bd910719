"""Many jobs at once in one process, on threads and on its event loop."""

import pytest


@pytest.fixture
def threaded(daemon):
    return daemon.configure(default={"threads": 8})


def test_threads_run_jobs_at_once_each_with_its_own_context(new_daemon, redis, client, ledger):
    daemons = [new_daemon(default={"threads": 20}).start() for _ in range(2)]
    for n in range(50):
        redis.push(
            "Run", "print('begun', end=' '); record('start'); pass_gate('g'); print(resqd.current().id)", id=n
        )
    daemons[0].until(lambda: len(ledger.entries("start")) == 40)
    assert (len({run["pid"] for run in ledger.entries("start")}), len(redis.queued())) == (2, 10)
    ledger.open_gate("g")
    daemons[0].until(lambda: redis.stat("processed") == 50)
    for daemon in daemons:
        daemon.stop()
    printed = {event["id"]: event["text"] for daemon in daemons for event in daemon.events("job.output")}
    assert printed == {str(n): f"begun {n}" for n in range(50)}
    assert redis.leftovers() == []


@pytest.mark.parametrize("threads", [1, 8])
def test_async_jobs_share_a_loop_and_a_timeout_cancels_them(daemon, redis, client, ledger, threads):
    daemon.configure(default={"threads": threads}, job={"Async": {"timeout": 1}}).start()
    client.enqueue_many("Async", ([n, 0.01] for n in range(16)))
    daemon.until(lambda: redis.stat("processed") == 16)
    assert len({run["loop"] for run in ledger.entries()}) == 1
    client.enqueue("Async", "slow", 600)
    [record] = daemon.until(redis.failures)
    assert (record["exception"], record["error"]) == ("resqd.Timeout", "timed out after 1s")
    assert "in `asynchronous'" in record["backtrace"][1]
    assert ledger.values("cancelled") == ["slow"]


def test_a_timeout_is_raised_in_a_busy_thread(threaded, redis):
    redis.push("Stuck", "spin")
    [record] = threaded.start().until(redis.failures)
    assert (record["exception"], record["error"]) == ("resqd.Timeout", "timed out after 1.5s")


def test_a_stuck_thread_costs_its_neighbours_nothing(threaded, redis, ledger):
    redis.push("Note", "neighbour", 8)  # Outlasts the five seconds after which the process could be killed.
    redis.push("Stuck", "sleep")
    threaded.start().until(lambda: len(threaded.workers()) == 2)
    redis.push("Note", "later")
    [record] = threaded.until(redis.failures)
    assert "in `stuck'" in record["backtrace"][0]
    assert ledger.values() == ["later", "neighbour"]
    assert ledger.values("start").count("neighbour") == 1
    assert len({run["pid"] for run in ledger.entries()}) == 2


@pytest.mark.parametrize(("how", "runs"), [("ctypes.string_at(0)", 1), ("os._exit(1)", 2)])
def test_a_crash_is_blamed_on_the_right_thread(threaded, redis, client, ledger, how, runs):
    client.enqueue_many("Note", ([n, 0.5] for n in range(3)))
    client.enqueue("Run", f"record('guilty'); time.sleep(0.1); {how}")
    threaded.start().until(lambda: redis.stat("processed") == 4)
    assert [record["payload"]["class"] for record in redis.failures()] == ["Run"]
    assert sorted(ledger.values()) == [0, 1, 2]
    assert len(ledger.entries("guilty")) <= runs


@pytest.mark.parametrize("hog", ["time.sleep(600)", "ctypes.PyDLL(None).sleep(600)"], ids=["loop", "gil"])
def test_a_job_that_blocks_the_loop_or_the_gil_fails_alone(threaded, redis, client, ledger, hog):
    threaded.write_jobs(f"""
        import asyncio, ctypes, time, resqd, ledger
        @resqd.job("Hog", timeout=1)
        async def hog():
            await asyncio.sleep(0.1)
            {hog}
        @resqd.job("Neighbour", timeout=2)
        async def neighbour(n):
            await asyncio.sleep(0.4)
            ledger.record("end", n)
    """)
    client.enqueue_many("Neighbour", [[0], [1]])
    client.enqueue("Hog")
    threaded.start().until(lambda: redis.stat("processed") == 3)
    assert [(record["payload"]["class"], record["exception"]) for record in redis.failures()] == [
        ("Hog", "resqd.Timeout")
    ]
    assert sorted(ledger.values()) == [0, 1]


def test_many_stuck_threads_each_time_out_with_their_stack(daemon, redis, client, ledger):
    client.enqueue_many("Note", [[1, 600]] * 120)
    daemon.configure(default={"threads": 120}, jobs={"timeout": 2}).start()
    daemon.until(lambda: len(redis.failures()) == 120)
    assert {record["backtrace"][0][-9:] for record in redis.failures()} == {"in `note'"}
    assert len(ledger.entries("start")) == 120


def test_an_async_job_that_raises_a_falsy_exception_fails(daemon, redis):
    daemon.write_jobs("""
        class Empty(Exception):
            def __len__(self): return 0
        class Job:
            async def perform(self): raise Empty
    """)
    redis.push("Job")
    assert daemon.start().until(redis.failures)[0]["exception"] == "myjobs.Empty"
