"""Job code that uses popular libraries, in a virtualenv that has them and lacks resqd."""

import subprocess
import sys

import pytest

from tests.support import producers

LIBRARIES = ["numpy", "scikit-learn", "gevent", "eventlet", "loguru"]


@pytest.fixture
def daemon(daemon):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", daemon.folder / "venv"], check=True)
    [packages] = daemon.folder.glob("venv/lib/python*/site-packages")
    (packages / "libraries.pth").write_text(str(producers.pip_installed(*LIBRARIES)))
    daemon.environment |= {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}  # Also on one CPU.
    return daemon.configure(jobs={"virtualenv": "venv"})


@pytest.mark.parametrize(("at_import", "is_preloaded"), [("data.T @ data", True), ("fit()", False)])
def test_a_fitted_model_is_not_preloaded_but_its_libraries_are(
    daemon, redis, ledger, at_import, is_preloaded
):
    daemon.write_jobs(f"""
        import numpy, resqd
        from sklearn.ensemble import HistGradientBoostingClassifier
        from ledger import record

        data = numpy.random.default_rng(0).random((2000, 200))
        def fit(): return HistGradientBoostingClassifier(max_iter=3).fit(data, data[:, 0] > 0.5)
        {at_import}
        resqd.job("Predict")(lambda: record("end", len(fit().predict(data))))
    """)
    redis.push("Predict")
    assert daemon.start().until(ledger.values) == [2000]
    assert (daemon.events("pool.not_preloaded") == []) == is_preloaded


@pytest.mark.parametrize("max_jobs", [1, 2])
def test_numpys_generators_differ_in_every_worker_unless_seeded(daemon, redis, ledger, max_jobs):
    daemon.write_jobs("""
        import resqd
        from numpy import random
        from ledger import record

        rng = random.default_rng()
        own = [random, rng, *rng.spawn(1), random.RandomState(), random.Generator(random.Philox())]
        seeded = [random.default_rng(7), random.default_rng(2**127 + 1), random.RandomState(7)]

        @resqd.job("Draw")
        def draw():
            record("own", [one.random() for one in [*own, *rng.spawn(1)]])
            record("seeded", [one.random() for one in seeded])
    """)
    for _ in range(2 * max_jobs):
        redis.push("Draw")
    daemon.configure(default={"max_jobs": max_jobs}).start()
    daemon.until(lambda: redis.stat("processed") == 2 * max_jobs)
    assert daemon.events("pool.not_preloaded") == []
    assert len({number for numbers in ledger.values("own") for number in numbers}) == 12 * max_jobs
    assert ledger.values("seeded")[0] == ledger.values("seeded")[max_jobs]


def test_joblibs_processes_can_import_the_jobs_file(daemon, redis, ledger):
    daemon.write_jobs("""
        import resqd
        from joblib import Parallel, delayed
        from ledger import record
        def square(n): return n * n
        resqd.job("Map")(lambda: record("end", Parallel(2)(delayed(square)(n) for n in (2, 3))))
    """)
    redis.push("Map")
    assert daemon.start().until(ledger.values) == [[4, 9]]
    daemon.stop()


@pytest.mark.parametrize("set_up", ["", "logger.remove(); logger.add(sys.stdout, enqueue=True)"])
def test_logurus_messages_keep_their_levels(daemon, redis, set_up):
    daemon.write_jobs(f"""
        import sys, resqd
        from loguru import logger
        {set_up}
        resqd.job("Log")(lambda: (logger.info("chat"), logger.error("boom")))
    """)
    redis.push("Log")
    daemon.configure(log={"level": "warning"}).start().until(lambda: redis.stat("processed"))
    daemon.stop()
    assert [(event["level"], event["text"][-4:]) for event in daemon.events()] == [("error", "boom")]


@pytest.mark.parametrize(
    ("patch", "threads", "reason"),
    [
        ("gevent.monkey.patch_all()", 1, "gevent has replaced Python's threads"),
        ("gevent.monkey.patch_all(thread=False)", 2, "gevent's sockets"),
        ("eventlet.monkey_patch()", 1, "under eventlet"),
    ],
)
def test_patches_that_would_break_a_worker_are_refused_by_name(daemon, patch, threads, reason):
    daemon.write_jobs(f"import {patch.split('.')[0]}, gevent.monkey, resqd\n{patch}\nresqd.job('Len')(len)")
    for command in ("check", "run"):
        done = daemon.configure(default={"threads": threads}).command(command, check=False)
        assert done.returncode == 78
        assert reason in done.stderr


@pytest.mark.parametrize(
    "settings",
    [{}, {"jobs": {"preload": True}}, {"jobs": {"preload": True}, "default": {"max_jobs": 1}}],
    ids=["default", "preloaded", "fork per job"],
)
def test_gevent_works_where_it_leaves_threads_alone(daemon, redis, ledger, settings):
    daemon.write_jobs("""
        import gevent.monkey
        gevent.monkey.patch_all(thread=False)
        import time, resqd
        from ledger import record

        def step(name): record("end", name); time.sleep(0.05); record("end", name)

        @resqd.job("Both")
        def both():
            gevent.joinall([gevent.spawn(step, name) for name in "ab"])

        resqd.job("Stuck", timeout=0.3)(lambda: time.sleep(600))
    """)
    daemon.configure(**settings).command("check")
    redis.push("Stuck")
    daemon.start().until(redis.failures)
    redis.push("Both")
    daemon.until(lambda: redis.stat("processed") == 2)
    daemon.stop()
    assert [record["exception"] for record in redis.failures()] == ["resqd.Timeout"]
    assert ledger.values() == list("abab")
    assert daemon.events("pool.failed") == []
