"""A pool with hundreds of processes."""


def test_three_hundred_workers_start_reload_and_stop(daemon, redis, client, ledger):
    client.enqueue_many("Note", [[0, 600]] * 300)
    daemon.configure(default={"concurrency": 300}, daemon={"shutdown_grace": "10ms"}).start()
    daemon.until(lambda: len({run["pid"] for run in ledger.entries("start")}) == 300)
    daemon.reload()
    daemon.stop()
    assert (len(redis.queued()), daemon.events("pool.failed"), redis.leftovers()) == (300, [], [])
