"""An async job that is cancelled cleanly keeps its process. One that leaves work running does not."""

import pytest

from tests.support import processes

JOBS = """
    import asyncio, concurrent.futures, os, threading, time, resqd
    from ledger import record

    executor = concurrent.futures.ThreadPoolExecutor(2)

    async def sleep():
        await asyncio.sleep(600)

    async def slow_to_tidy():
        try:
            await sleep()
        finally:
            await asyncio.sleep(0.7)

    async def group():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(sleep())

    async def gather():
        await asyncio.gather(sleep(), sleep())

    async def busy():
        while True:
            time.sleep(0.005)
            await asyncio.sleep(0)

    async def earlier_work():
        await asyncio.to_thread(int)
        await asyncio.wrap_future(executor.submit(int))
        await asyncio.create_task(asyncio.sleep(0))
        await (await asyncio.create_subprocess_exec("true")).wait()
        await sleep()

    async def to_thread():
        await asyncio.to_thread(time.sleep, 600)

    async def own_executor():
        await asyncio.wrap_future(executor.submit(threading.Event().wait))

    async def subprocess():
        child = await asyncio.create_subprocess_exec("sleep", "600")
        record("child", child.pid)
        await child.wait()

    async def own_task():
        await asyncio.wait([asyncio.create_task(sleep())])  # This does not pass a cancellation on.

    async def blocked_loop():
        time.sleep(1.2)
        await sleep()

    @resqd.job("Brief", timeout=0.3)
    async def brief(how):
        record("start", how)
        await globals()[how]()

    @resqd.job("Long")
    async def long():
        await sleep()

    @resqd.job("Next")
    async def next_():
        record("end")

    @resqd.job("Sweep")
    async def sweep():
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
"""


@pytest.fixture(params=[1, 10], ids=["one lane", "ten lanes"])
def pool(request, daemon):
    return daemon.write_jobs(JOBS).configure(default={"threads": request.param})


def next_pid(daemon, redis, ledger):
    count = len(ledger.entries())
    redis.push("Next")
    return daemon.until(lambda: ledger.entries()[count:])[0]["pid"]


def test_a_clean_timeout_keeps_the_process(pool, redis, client, ledger):
    [worker], ways = (
        pool.start().workers(),
        ["sleep", "slow_to_tidy", "group", "gather", "busy", "earlier_work"],
    )
    client.enqueue_many("Brief", [[how] for how in ways])
    pool.until(lambda: len(redis.failures()) == len(ways))
    assert {record["exception"] for record in redis.failures()} == {"resqd.Timeout"}
    assert (next_pid(pool, redis, ledger), pool.events("worker.retiring")) == (worker, [])


def test_an_operator_sees_a_jobs_own_frames_and_cancels_only_it(pool, redis, ledger):
    [worker], names = (
        pool.start().workers(),
        ["first", "second"][: pool.settings["pool"]["default"]["threads"]],
    )
    for name in names:
        redis.push("Long", id=name)
    pool.until(lambda: len(redis.keys("*:shown:*")) == len(names))
    stack = pool.command("workers", "--stack", "first").stdout
    assert 0 < stack.index("`sleep'") < stack.index("`long'")
    assert "run_forever" not in stack
    pool.command("cancel", "first")
    [record] = pool.until(redis.failures)
    assert (record["exception"], record["payload"]["id"]) == ("resqd.Cancelled", "first")
    assert (next_pid(pool, redis, ledger), len(redis.failures())) == (worker, 1)


def test_work_that_is_left_running_ends_with_the_process(pool, redis, ledger):
    pool.start()
    for count, how in enumerate(["to_thread", "own_executor", "subprocess", "own_task", "blocked_loop"]):
        redis.push("Brief", how)
        [record] = pool.until(lambda count=count: redis.failures()[count:])
        assert record["exception"] == "resqd.Timeout"
        pid = ledger.entries("start")[count]["pid"]
        assert next_pid(pool, redis, ledger) != pid, how
        pool.until(lambda pid=pid: not processes.is_alive(pid))
    assert not processes.is_alive(*ledger.values("child"))


def test_a_job_that_cancels_its_own_task_and_fails_runs_once(daemon, redis, ledger):
    source = "record('start'); asyncio.current_task().cancel(); raise ValueError"
    daemon.configure(default={"threads": 10}).write_jobs(f"""
        import asyncio, time, resqd
        from ledger import record
        @resqd.on_failure
        def slow(job, error, will_retry): time.sleep(0.1)
        @resqd.job("Job")
        async def job(): {source}
    """)
    redis.push("Job")
    daemon.start().until(redis.failures)
    assert len(ledger.entries("start")) == 1


def test_jobs_that_another_cancels_before_their_first_line_still_run(daemon, redis, ledger):
    for name in ("Sweep", "Next", "Next"):
        redis.push(name)
    daemon.write_jobs(JOBS).configure(default={"threads": 10}).start()
    daemon.until(lambda: redis.stat("processed") == 3, timeout=10)
    assert (len(ledger.entries()), redis.failures()) == (2, [])
