"""Code that no job answers for can block the event loop too."""


def test_jobs_do_not_wait_for_ever_on_a_loop_that_a_stray_task_blocks(daemon, redis, ledger):
    daemon.configure(default={"threads": 10}, daemon={"start_timeout": "3s"}).write_jobs("""
        import asyncio, time, resqd
        from ledger import record

        def block():
            record("blocked")
            time.sleep(600)

        @resqd.job("Stray")
        async def stray():
            asyncio.get_running_loop().call_soon(block)

        @resqd.job("Next")
        async def next_():
            record("end")
    """)
    redis.push("Stray")
    daemon.start().until(lambda: ledger.entries("blocked"))
    redis.push("Next")
    daemon.until(lambda: redis.stat("processed") == 2, timeout=45)
    assert (len(ledger.entries()), redis.failures()) == (1, [])
