"""Job code behaves as it would in a Python program of its own."""

import gzip
import os
import signal
import subprocess
import sys

import pytest

from tests.support.processes import all_children, is_alive

MODELS = pytest.mark.parametrize(
    "settings",
    [{}, {"default": {"max_jobs": 1}}, {"jobs": {"preload": False}}],
    ids=["preloaded", "fork per job", "not preloaded"],
)


@pytest.mark.parametrize("virtualenv", [None, "venv"])
def test_multiprocessing_with_every_start_method(daemon, redis, ledger, virtualenv):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", daemon.folder / "venv"], check=True)
    daemon.write_jobs("""
        import multiprocessing, subprocess, sys, structlog, resqd
        from concurrent.futures import ProcessPoolExecutor
        from ledger import record

        def square(n):
            resqd.default_client().enqueue("Squared", n, queue="elsewhere")
            return n * n

        @resqd.job("Pool")
        def pool(method):
            with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as executor:
                record("end", list(executor.map(square, [2, 3])))

        @resqd.job("Script")
        def script():
            source = f"import sys; sys.path = {sys.path}; import resqd, myjobs; print(myjobs.square(4))"
            record("end", [int(subprocess.check_output([sys.executable, "-c", source])), sys.argv[1:]])
    """)
    for method in ("fork", "spawn", "forkserver"):
        redis.push("Pool", method)
    redis.push("Script")
    daemon.configure(jobs={"virtualenv": virtualenv}).start().until(lambda: redis.stat("processed") == 4)
    assert (redis.failures(), ledger.values()) == ([], [[4, 9]] * 3 + [[16, []]])
    assert [job["args"] for job in redis.queued("elsewhere")] == [[2], [3]] * 3 + [[4]]
    daemon.stop()


@MODELS
def test_a_worker_ends_as_an_interpreter_does(daemon, redis, ledger, settings):
    daemon.write_jobs("""
        import atexit, ctypes, gzip, os, threading, resqd
        from ledger import record

        folder, seen, kept = os.environ["LEDGER"], [], []
        file = open(f"{folder}/text", "a")
        file.write("header ")
        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        native = ctypes.c_void_p(libc.fopen(f"{folder}/native".encode(), b"a"))
        libc.fputs(b"header ", native)
        atexit.register(lambda: seen and (record("exit", seen), print("bye", end="")))

        @resqd.job("Write")
        def write(word):
            file.write(f"{word} ")
            libc.fputs(f"{word} ".encode(), native)
            kept.append(gzip.open(f"{folder}/{word}.gz", "wt"))
            kept[-1].write(word)
            threading.Thread(target=lambda: (threading.main_thread().join(), seen.append(word))).start()
    """)
    redis.push("Write", "one")
    redis.push("Write", "two")
    daemon.configure(**settings).start().until(lambda: redis.stat("processed") == 2)
    daemon.stop()
    assert sorted(word for seen in ledger.values("exit") for word in seen) == ["one", "two"]
    assert (ledger.folder / "text").read_text() == (ledger.folder / "native").read_text() == "header one two "
    assert gzip.decompress((ledger.folder / "two.gz").read_bytes()) == b"two"
    assert {event["text"] for event in daemon.events("job.output")} == {"bye"}
    assert daemon.events("worker.died") == daemon.events("pool.not_preloaded") == []


@MODELS
@pytest.mark.parametrize("ending", ["timeout", "stop"])
def test_a_thread_that_never_ends_costs_no_data(daemon, redis, ledger, settings, ending):
    daemon.write_jobs("""
        import os, threading, time, resqd
        file = open(os.environ["LEDGER"] + "/text", "a")

        @resqd.job("Linger", timeout=0.5)
        def linger(seconds):
            file.write("kept")
            threading.Thread(target=time.sleep, args=[600]).start()
            time.sleep(seconds)
    """)
    redis.push("Linger", 600 if ending == "timeout" else 0)
    # After a timeout nobody waits for the job's threads, so the limit does not come into it.
    daemon.configure(**settings, daemon={"start_timeout": "1h" if ending == "timeout" else "3s"})
    daemon.start().until(lambda: redis.stat("processed") == 1)
    daemon.stop()
    assert (ledger.folder / "text").read_text() == "kept"
    assert len(redis.failures()) == (ending == "timeout")


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("concurrent.futures.ProcessPoolExecutor()", "a pipe"),
        ("gzip.open(os.devnull, 'wt')", "a compressed file"),
        ("tempfile.TemporaryDirectory()", "the temporary folder"),
        ("subprocess.Popen(['sleep', '600'])", "a subprocess"),
        ("libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)", "native threads"),
    ],
)
def test_what_workers_cannot_share_is_not_preloaded(daemon, ledger, source, why):
    daemon.environment["TMPDIR"] = str(ledger.folder)
    daemon.write_jobs(f"""
        import concurrent.futures, ctypes, gzip, os, subprocess, tempfile, resqd
        libc = ctypes.CDLL(None)
        kept = {source}
        resqd.job("Len")(len)
    """)
    assert why in daemon.start().await_event("pool.not_preloaded")[0]["why"]


@pytest.mark.parametrize("max_jobs", [1, 2])
def test_forked_workers_have_their_own_random_numbers_and_file_positions(daemon, redis, ledger, max_jobs):
    daemon.environment["TMPDIR"] = str(ledger.folder)
    daemon.write_jobs("""
        import os, random, tempfile, resqd
        from ledger import record
        unseeded, seeded, source = random.Random(), random.Random(7), open(__file__, "rb", buffering=0)
        source.readline()
        scratch = tempfile.TemporaryDirectory()

        @resqd.job("Draw")
        def draw():
            record("own", unseeded.random())
            record("same", [seeded.random(), source.readline().decode(), os.path.isdir(scratch.name)])
    """)
    for _ in range(3 * max_jobs):
        redis.push("Draw")
    daemon.configure(default={"max_jobs": max_jobs}, jobs={"preload": True})
    daemon.start().until(lambda: redis.stat("processed") == 3 * max_jobs)
    assert len(set(ledger.values("own"))) == 3 * max_jobs
    first, *others = ledger.values("same")[::max_jobs]
    assert others == [first, first]
    assert first[1:] == ["import os, random, tempfile, resqd\n", True]


@pytest.mark.parametrize("max_jobs", [None, 1])
@pytest.mark.parametrize("victim", ["worker", "supervisor", "all", "timeout"])
def test_subprocesses_die_with_their_job_however_they_detach(daemon, redis, ledger, victim, max_jobs):
    daemon.write_jobs(f"""
        import subprocess, time, resqd
        from ledger import is_open, record

        @resqd.job("Detach", timeout={1.5 if victim == "timeout" else 600})
        def detach():
            if is_open("rerun"):
                return record("end")
            session = subprocess.Popen(["sleep", "600"], start_new_session=True).pid
            orphan = int(subprocess.getoutput("env -i setsid sleep 600 >/dev/null 2>&1 & echo $!"))
            record("start", [session, orphan])
            time.sleep(600)
    """)
    redis.push("Detach")
    [pids] = daemon.configure(default={"max_jobs": max_jobs}).start().until(lambda: ledger.values("start"))
    if victim == "worker":
        os.kill(*daemon.workers(), signal.SIGKILL)
    elif victim == "supervisor":
        daemon.kill()
    elif victim == "all":
        [shell] = set(all_children(daemon.process.pid)) - set(daemon.children())
        os.kill(shell, signal.SIGKILL)
        daemon.process.kill()
        daemon.wait()
        assert all(map(is_alive, pids))
        ledger.open_gate("rerun")
        daemon.start().until(ledger.entries)
    daemon.until(lambda: not any(map(is_alive, pids)))


def test_one_workers_death_spares_the_subprocesses_of_another(daemon, redis, ledger):
    source = (
        "record('start', subprocess.Popen(['sleep', '600'], start_new_session=True).pid); pass_gate('no')"
    )
    redis.push("Run", source)
    redis.push("Run", source)
    daemon.configure(default={"concurrency": 2}).start().until(lambda: len(ledger.entries("start")) == 2)
    killed, spared = ledger.entries("start")
    os.kill(killed["pid"], signal.SIGKILL)
    daemon.until(lambda: redis.failures() and not is_alive(killed["value"]))
    assert is_alive(spared["value"])


def test_code_that_is_broken_in_place_and_not_preloaded_makes_the_status_unhealthy(daemon):
    daemon.write_jobs("import resqd\nresqd.job('Len')(len)").configure(jobs={"preload": False}).start()
    daemon.until(lambda: daemon.command("status", check=False).returncode == 0)
    daemon.write_jobs("import resqd\nresqd.job('Len')(missing)")
    os.kill(*daemon.workers(), signal.SIGTERM)
    daemon.until(
        lambda: (done := daemon.command("status", check=False)).returncode and "missing" in done.stdout
    )
