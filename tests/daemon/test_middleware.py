"""Middleware with a `yield`, and async hooks, wherever a job can run."""

import pytest

JOBS = """
    import asyncio, threading, time, resqd
    from ledger import record

    def note(event, value=None):
        record(event, value, id=resqd.current().id, thread=threading.current_thread().name)

    @resqd.middleware
    def outer(job):
        note("outer")
        try:
            yield
        except BaseException as error:
            note("outer saw", type(error).__name__)
            raise
        note("outer saw")

    {between}

    @resqd.middleware
    def inner(job):
        how = job.args[0]
        if how == "early":
            return
        if how == "before":
            raise KeyError
        try:
            yield
        except BaseException:
            if how == "replace":
                raise KeyError from None
            if not how.startswith("swallow"):
                raise
        if how == "twice":
            yield
        if how == "after":
            raise KeyError

    def body(how):
        note("job")
        if how in ("raise", "swallow", "replace"):
            raise ValueError
        return 600 if how == "swallow timeout" else 0

    @resqd.job("Plain", timeout=0.5)
    def plain(how):
        for _ in range(body(how) * 100):
            time.sleep(0.01)

    @resqd.job("Async", timeout=0.5)
    async def asynchronous(how):
        await asyncio.sleep(body(how))
"""
CALL_NEXT = """@resqd.middleware
    def older(job, call_next):
        return call_next()"""
ENDINGS = {  # Whether the job runs, and how it fails.
    "fine": (True, None),
    "raise": (True, "ValueError"),
    "swallow": (True, None),
    "replace": (True, "KeyError"),
    "early": (False, "RuntimeError"),
    "before": (False, "KeyError"),
    "after": (True, "KeyError"),
    "twice": (True, "RuntimeError"),
    "swallow timeout": (True, "Timeout"),
}


@pytest.mark.parametrize("threads", [1, 20])
@pytest.mark.parametrize("between", ["", CALL_NEXT], ids=["alone", "with call_next"])
def test_the_job_runs_at_the_yield(daemon, redis, ledger, threads, between):
    daemon.write_jobs(JOBS.format(between=between)).configure(default={"threads": threads})
    cases = {f"{job} {how}": (job, how) for how in ENDINGS for job in ("Async", "Plain")}
    for name, (job, how) in cases.items():
        redis.push(job, how, id=name)
    daemon.start().until(lambda: redis.stat("processed") == len(cases))

    failed = {one["payload"]["id"]: one["exception"].rpartition(".")[2] for one in redis.failures()}
    seen = {entry["id"]: entry["value"] for entry in ledger.entries("outer saw")}
    ran = {entry["id"] for entry in ledger.entries("job")}
    assert {name: (name in ran, failed.get(name)) for name in cases} == {
        name: ENDINGS[how] for name, (_, how) in cases.items()
    }
    assert seen == {name: failed.get(name) for name in cases}
    used = {entry["thread"] for entry in ledger.entries(None) if entry["id"] == "Async fine"}
    assert len(used) == (2 if between else 1)


@pytest.mark.parametrize("between", ["", CALL_NEXT], ids=["alone", "with call_next"])
def test_check_names_the_middleware_that_costs_async_jobs_a_thread(daemon, between):
    daemon.write_jobs(JOBS.format(between=between)).configure(default={"threads": 20})
    done = daemon.command("check")
    notes = [line for line in (done.stdout + done.stderr).splitlines() if "a thread" in line]
    assert ["older" in line and "outer" not in line for line in notes] == ([True] if between else [])


@pytest.mark.parametrize("threads", [1, 20])
def test_async_hooks_run_on_the_loop_of_the_jobs(daemon, redis, ledger, threads):
    daemon.configure(default={"threads": threads}).write_jobs("""
        import asyncio, resqd
        from ledger import record

        async def note(what):
            await asyncio.sleep(0.01)
            record("end", what, loop=id(asyncio.get_running_loop()))

        @resqd.on_worker_start
        async def start():
            await note("start")

        @resqd.on_failure
        async def failure(job, error, will_retry):
            await note(f"{resqd.current().name} failed")

        @resqd.on_worker_stop
        async def stop():
            await note("stop")

        @resqd.job("Job")
        async def job():
            await note("job")
            raise ValueError
    """)
    redis.push("Job")
    daemon.start().until(redis.failures)
    daemon.stop()
    assert ledger.values() == ["start", "job", "Job failed", "stop"]
    assert len({entry["loop"] for entry in ledger.entries()}) == 1
