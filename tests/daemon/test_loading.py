"""A job that succeeds has run as written, and code that could not do so is refused when it is loaded."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from resqd.wire.activejob import WRAPPER
from resqd.worker.loading.discovery import job_files

DECORATORS = """
import contextlib, functools, resqd

def lock(function):
    @functools.wraps(function)
    def locked(*args, **kwargs): return function(*args, **kwargs)
    return locked

def bare_lock(function):
    return lambda *args: function(*args)

class Lock:
    def __init__(self, function): self.inner = function
    def __call__(self, *args): return self.inner(*args)
    def __get__(self, instance, owner): return functools.partial(self, instance) if instance else self

def register(function): return function

def connected(function):
    @functools.wraps(function)
    def supplied(*args, **kwargs): return function("conn", *args, **kwargs)
    return supplied
"""
LOAD = """
import json, pathlib, sys
from resqd import config
from resqd.worker.loading import catalog
loaded = config.parse(json.loads(sys.argv[1]), pathlib.Path("resqd.toml").absolute())
spec = {"pool": "default", "path": list(map(str, loaded.jobs.path)), "earlier_modules": []}
print(json.dumps(catalog.load(loaded, spec).describe(), default=vars))
"""
JOB = "import resqd\n@resqd.job\ndef work(): pass\n"


def write(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(source))


def load(folder, files, job=None, **jobs):
    """Loads in a new interpreter, as a template does."""
    write(folder, files)
    table = json.dumps({"jobs": {"path": ["."], **jobs}, "job": job or {}})
    return subprocess.run(
        [sys.executable, "-P", "-c", LOAD, table], cwd=folder, capture_output=True, text=True
    )


def test_a_call_that_leaves_its_code_unrun_fails(daemon, redis, ledger):
    daemon.write_jobs(DECORATORS, name="tools").write_jobs("""
        from tools import *
        from ledger import record

        def generate(): record("end", "generator"); yield
        async def generate_async(): record("end", "async generator"); yield
        async def coroutine(): record("end", "coroutine")
        async def forgets_to_await(): return coroutine()
        async def returns_generator(): return generate()

        resqd.job("Generator")(lock(generate))
        resqd.job("AsyncGenerator")(bare_lock(generate_async))
        resqd.job("Context")(contextlib.contextmanager(generate))
        resqd.job("AsyncContext")(contextlib.asynccontextmanager(generate_async))
        resqd.job("Awaited")(returns_generator)
        resqd.job("Coroutine")(lock(coroutine))
        resqd.job("Nested")(forgets_to_await)
        resqd.job("Driven")(functools.wraps(generate)(lambda: list(generate())))
        for name in ("Lazy", "Async", "Skipped"):
            resqd.job(name)(lambda: record("end", "never"))

        @resqd.middleware
        def odd(job, call_next):
            calls = {"Lazy": generate, "Async": coroutine, "Skipped": lambda: "skipped"}
            return calls.get(job.name, call_next)()

        resqd.on_worker_stop(lambda: generate())
    """)
    failing = ["Generator", "AsyncGenerator", "Context", "AsyncContext", "Awaited", "Lazy", "Async"]
    for name in [*failing, "Coroutine", "Nested", "Skipped", "Driven"]:
        redis.push(name)
    daemon.start().await_event("job.done", 4)
    daemon.stop()
    assert [(one["payload"]["class"], one["exception"]) for one in redis.failures()] == [
        (name, "TypeError") for name in failing
    ]
    assert ledger.values() == ["coroutine", "coroutine", "generator"]
    assert "did not run" in daemon.events("hook.failed")[0]["error"]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("class A:\n def perform(self): yield", "is a generator"),
        ("class A:\n async def perform(self): yield", "is a generator"),
        ("class A:\n def __call__(self): yield\nresqd.job('A')(A())", "is a generator"),
        ("@resqd.middleware\ndef f(job, call_next): yield", "takes only the job"),
        ("@resqd.middleware\n@contextlib.contextmanager\ndef f(job): yield", "without a decorator"),
        ("@resqd.on_worker_start\ndef f(): yield", "is a generator"),
        ("@lock\n@resqd.job\ndef f(): pass", "@lock around"),
        ("@bare_lock\n@resqd.job('A',\n  retries=1)\n@bare_lock\ndef f(): pass", "@bare_lock around"),
        ("@Lock\n@resqd.job\ndef f(): pass", "@Lock around"),
        ("@functools.cache\n@resqd.job\ndef f(): pass", "@functools.cache around"),
        ("@resqd.job('A')\n@lock\n@resqd.job('B')\ndef f(): pass", "@lock around"),
        ("def make():\n @lock\n @resqd.job\n def f(): pass\nmake()", "@lock around"),
        ("class A:\n @staticmethod\n @lock\n @resqd.job\n def f(): pass", "@lock around"),
        ("@resqd.job\ndef f(): pass\nf = bare_lock(f)", "a wrapper around"),
        ("def ours(f): return lock(resqd.job(f))\n@ours\ndef f(): pass", "a wrapper around"),
        ("def ours(f): resqd.job(f); return f\n@lock\n@ours\ndef f(): pass", "@lock around"),
        ("@lock\n@resqd.middleware\ndef f(job, call_next): pass", "@lock around"),
        ("@resqd.job\n@lock\nclass A:\n def perform(self): pass", "never call perform"),
        ("class A:\n @resqd.job\n def f(self, n=1): pass", "self or cls of A.f"),
        ("class A:\n @resqd.job\n @classmethod\n def f(cls): pass", "self or cls of A.f"),
    ],
)
def test_code_that_would_not_run_as_written_is_refused(tmp_path, source, reason):
    done = load(tmp_path, {"tools.py": DECORATORS, "mine.py": f"from tools import *\nimport resqd\n{source}"})
    assert reason in done.stderr.splitlines()[-1]


def test_harmless_decorators_load_and_each_job_gets_its_arguments(daemon, redis, ledger):
    daemon.write_jobs(DECORATORS, name="tools").write_jobs("""
        from tools import *
        import resqd
        from ledger import record

        @register
        @resqd.job("First")
        @resqd.job("Second")
        @lock
        def stacked(value): record("end", value)

        for name in ("A", "B"):
            @resqd.job(name)
            def looped(name=name): record("end", name)

        class Holder:
            @staticmethod
            @resqd.job("Static")
            def static(): record("end", "static")

        class Described:
            @Lock
            def perform(self, value=None): record("end", [type(self).__name__, value])

        @resqd.job("Supplied")
        @connected
        def supplied(conn, a=1, b=2, c=3, *, d=4): record("end", [conn, a, b, c, d])

        @resqd.job("Required")
        @connected
        def required(conn, a, *, d=4): record("end", [conn, a, d])

        @resqd.job("Send")
        def send():
            supplied.enqueue(7)
            supplied.enqueue(7, c=9)
            supplied.enqueue(b=8, d=0)
            required.enqueue(7)
            required.enqueue({"d": 1}, d=2)
            required.enqueue(a=7)
    """)
    redis.push("First", 1)
    redis.push("Second", None)
    redis.push("A")
    redis.push("Static", None)  # As php-resque says that there are no arguments.
    redis.push("Static", [])
    redis.push(WRAPPER, {"job_class": "B"})
    redis.push("Described", 5)
    redis.push("Send")
    daemon.start().until(lambda: redis.stat("processed") == 14)
    assert ledger.values() == [
        *[1, None, "A", "static", "static", "B", ["Described", 5]],
        *[["conn", 7, 2, 3, 4], ["conn", 7, 2, 9, 4], ["conn", 1, 8, 3, 0]],
        *[["conn", 7, 4], ["conn", {"d": 1}, 2], ["conn", 7, 4]],
    ]


@pytest.mark.parametrize(
    ("files", "settings", "reason"),
    [
        ({"email.py": JOB}, {"modules": ["email"]}, "rename it"),
        ({"json/__init__.py": "", "json/jobs.py": JOB}, {"modules": ["json.jobs"]}, "rename it"),
        ({"json.py": "def dumps(): pass"}, {"job": {"A": {"handler": "json:dumps"}}}, "rename it"),
        ({"a/one.py": "1 / 0", "b/one.py": JOB}, {"path": ["a", "b"]}, "rename it"),
        ({"app/one.py": JOB}, {"path": [".", "app"], "modules": ["one", "app.one"]}, "imported twice"),
        ({"app/one.py": JOB, "two.py": JOB + "import app.one"}, {"path": [".", "app"]}, "imported twice"),
        ({"one.py": JOB, "two.py": "import os"}, {"modules": ["one", "two"]}, "in the module two"),
        ({"one.py": JOB, "app/two.py": JOB}, {"modules": ["one", "app"]}, "list the modules inside"),
        ({"one.py": "class A:\n def f(self): pass"}, {"job": {"A": {"handler": "one:A.f"}}}, "an instance"),
        (
            {"one.py": JOB + "import functools\nlocked = functools.wraps(work)(lambda: work())"},
            {"job": {"one.work": {"handler": "one:locked"}}},
            "two jobs are named",
        ),
    ],
)
def test_every_way_of_loading_has_the_same_guards(tmp_path, files, settings, reason):
    assert reason in load(tmp_path, files, **settings).stderr.splitlines()[-1]


def test_a_perform_that_is_also_a_job_keeps_its_options_under_the_names_of_its_class(tmp_path):
    source = """
        import resqd
        class Spam:
            @staticmethod
            @resqd.job("Named", queue="spam", retry_on=OSError)
            def perform(): pass
    """
    jobs = json.loads(load(tmp_path, {"one.py": source}).stdout)["jobs"]
    assert [(job["delivery"]["queue"], job["retry_on"]) for job in jobs.values()] == [
        ("spam", ["OSError"])
    ] * 3


def test_a_listed_module_may_hold_only_hooks_or_imports_or_a_handler(tmp_path):
    files = {
        "app/one.py": JOB,
        "app/hooks.py": "import resqd\nresqd.on_worker_start(print)",
        "everything.py": "import app.one",
        "some.py": "from app.one import work",
        "plain.py": "def f(): pass",
    }
    modules = ["app.one", "app.hooks", "everything", "some", "plain"]
    done = load(tmp_path, files, job={"A": {"handler": "plain:f"}}, modules=modules)
    assert not done.stderr
    assert json.loads(done.stdout)["jobs"].keys() == {"app.one.work", "A"}


def test_discovery_follows_an_applications_own_decorators_and_bases_but_takes_no_script(tmp_path):
    library = """
        import functools, resqd
        our_job = functools.partial(resqd.job, retries=3)
        ready = resqd.job(retries=3)
        def task(function): return our_job()(function)
        def timed(function): return function
        def plain(): pass
        finished = resqd.job(plain)
        class App:
            def task(self, function): return resqd.job(function)
            def route(self, function): return function
        app = App()
        class Base:
            def perform(self): pass
    """
    function = "\ndef f(): pass\n"
    jobs = {
        "partial.py": "from lib.queue import our_job\n@our_job('A')" + function,
        "renamed.py": "from lib import ours as j\n@j()" + function,
        "dotted.py": "import lib.queue\n@lib.queue.ready" + function,
        "star.py": "from lib.queue import *\n@task" + function,
        "method.py": "from lib import queue\n@queue.app.task" + function,
        "called.py": "from lib.queue import our_job" + function + "our_job('A')(f)",
        "submodule.py": "import resqd.testing\n@resqd.job" + function,
        "heir.py": "from lib.queue import Base\nclass A(Base[int]): pass",
    }
    scripts = {
        "sends.py": "from partial import f\nf.enqueue()",
        "unused.py": "from lib.queue import our_job, timed\n@timed" + function,
        "routes.py": "from lib.queue import app\n@app.route" + function,
        "calls.py": "from lib.queue import finished" + function + "finished(f)",
        "client.py": "from resqd import *\nfor job in []: Client('').enqueue(job)",
        "namesake.py": "class Base: pass\nclass A(Base): pass",
        "command.py": "import click, functools\n@click.command()\n@functools.cache" + function,
        "circle.py": "import circle\na = circle.a.b\n@a" + function,
    }
    package = {"lib/queue.py": library, "lib/__init__.py": "from .queue import our_job as ours"}
    write(tmp_path, jobs | scripts | package)
    assert {file.name for file in job_files([str(tmp_path)], [])} == jobs.keys()


@pytest.mark.parametrize(
    ("argv", "name"),
    [
        (["refunds.py"], "refunds.refund"),
        (["-m", "refunds"], "refunds.refund"),
        (["-m", "shop.refunds"], "shop.refunds.refund"),
        (["shop/refunds.py"], None),
    ],
)
def test_a_script_enqueues_its_own_job_by_the_name_that_workers_know(tmp_path, redis, argv, name):
    source = "import resqd\n@resqd.job\ndef refund(): pass\nrefund.enqueue()"
    write(tmp_path, {"refunds.py": source, "shop/refunds.py": source, "shop/__init__.py": ""})
    environment = os.environ | {"RESQD_REDIS_URL": redis.url}
    done = subprocess.run([sys.executable, *argv], cwd=tmp_path, env=environment, capture_output=True)
    assert [job["class"] for job in redis.queued("default")] == ([name] if name else [])
    assert (b"no worker can know" in done.stderr) == (name is None)


def test_jobs_and_their_variants_are_pickled_by_reference(tmp_path):
    script = """
        import copy, multiprocessing, pickle, resqd
        from concurrent.futures import ProcessPoolExecutor

        @resqd.job
        def own(n): return -n

        if __name__ == "__main__":
            from sums import double, renamed
            assert pickle.loads(pickle.dumps(double)) is double is copy.deepcopy(double)
            variant = pickle.loads(pickle.dumps(double.using(queue="other")))
            assert (variant.queue, double.queue) == ("other", "default")
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print([pool.submit(job, -2).result() for job in (double, variant, renamed, own)])
    """
    sums = "import resqd\n@resqd.job\ndef double(n): return 2 * n\nrenamed = resqd.job('Abs')(abs)"
    write(tmp_path, {"script.py": script, "sums.py": sums})
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"]) == b"[-4, -4, 2, 2]\n"


def test_an_annotation_may_name_what_only_type_checkers_import(tmp_path):
    # Before 3.14, Python itself evaluates annotations unless it is told not to.
    future = "from __future__ import annotations" if sys.version_info < (3, 14) else ""
    source = f"""
        {future}
        import typing, resqd
        from tools import lock
        if typing.TYPE_CHECKING:
            from shop import Order

        @resqd.job
        @lock
        def refund(order: Order) -> typing.Missing: pass

        class Ship:
            def perform(self, order: Order): pass
    """
    done = load(tmp_path, {"tools.py": DECORATORS, "orders.py": source})
    assert not done.stderr
    assert {"orders.refund", "Ship"} < json.loads(done.stdout)["jobs"].keys()


def test_retry_on_may_name_what_is_imported_only_when_the_job_runs(tmp_path):
    known = [
        *["ConnectionError", "IOError", "socket.timeout", "resqd.Timeout", "Resque::DirtyExit", "Mine"],
        *[
            "SMTPException",
            "sqlite3.OperationalError",
            "lazy.Busy",
            "lazy.errors.Busy",
            "Busy",
            "BadParameter",
        ],
    ]
    unknown = ["ConectionError", "resqd.Timout", "lazy.Bussy", "lazzy.Busy", "smtplib.Nope", "int", "A B"]
    source = f"""
        import resqd
        class Mine(Exception): pass
        @resqd.job(retry_on={known + unknown})
        def work():
            import lazy, smtplib
    """
    lazy = {"lazy/__init__.py": "1 / 0\nimport click", "lazy/errors.py": "class Busy(Exception): pass"}
    done = load(tmp_path, {"mine.py": source, **lazy})
    assert not done.stderr
    assert json.loads(done.stdout)["unknown_exceptions"] == sorted(unknown)
