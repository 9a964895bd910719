"""Makes workers that are forked from one import behave as if each had imported the job code itself."""

import fcntl
import gc
import logging
import os
import random
import signal
import stat
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

from resqd.system import processes
from resqd.worker import open_files
from resqd.worker.loading import green_threads

_THREAD_EXIT_TIME = 0.1  # A thread stays in /proc for a moment after it has been joined.


class Preload:
    """What importing the job code has left in the template."""

    def __init__(self) -> None:
        self._descriptors_before = set(_descriptors())
        self._entropy: set[int] = set()  # What was drawn from the system, as numpy does for want of a seed.
        self._unseeded: weakref.WeakSet[random.Random] = weakref.WeakSet()
        self._folders: list[str] = []
        self._numpy_generators: list[Any] = []
        self._read_only: list[int] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note what cannot be told afterwards: which generators got no seed, and temporary folders."""

        def note_seed(_: None, generator: random.Random, a: object = None, version: int = 2) -> None:
            if isinstance(generator, Hashable):
                (self._unseeded.add if a is None else self._unseeded.discard)(generator)

        with (
            _observed(random.Random, "seed", note_seed),
            _observed(random, "_urandom", lambda drawn, _: self._entropy.add(int.from_bytes(drawn))),
            _observed(tempfile, "mkdtemp", lambda folder, *_, **__: self._folders.append(folder)),
        ):
            yield

    def obstacle(self) -> str | None:
        """Something that forked workers could not safely share, or would lose."""
        return next(self._obstacles(), None)

    def finish(self) -> None:
        """Call it once before the first fork."""
        for handler in _instances(logging.Handler):
            with suppress(Exception):
                handler.flush()
        open_files.flush()  # Else each worker would write its own copy of what is buffered.
        open_files.remember()
        for finalizer in _instances(weakref.finalize):
            if (pending := finalizer.peek()) and type(pending[0]) is tempfile.TemporaryDirectory:
                finalizer.detach()  # The first worker to exit would take it away from the others.
        if numpy := sys.modules.get("numpy.random"):
            self._numpy_generators = [
                generator
                for generator in _instances(numpy.BitGenerator)
                if isinstance(entropy := getattr(generator._seed_seq, "entropy", None), int)
                and entropy in self._entropy
            ]
        self._read_only = [
            number
            for number, _, mode, access in self._opened()
            if stat.S_ISREG(mode) and access == os.O_RDONLY
        ]

    def make_own(self) -> None:
        """In a forked process: draw other random numbers, and read files at other positions, than the rest.

        A generator that the job code made with a seed keeps it. The libraries' global ones are always
        seeded anew, as Python does for its own.
        """
        for unseeded in self._unseeded:
            unseeded.seed()
        for generator in self._numpy_generators:
            generator.__init__()  # Setting its state would leave the seed that `spawn` uses.
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed()
        if torch := sys.modules.get("torch.random"):
            torch.default_generator.seed()
        for number in self._read_only:
            with suppress(OSError), open(f"/proc/self/fd/{number}", "rb", buffering=0) as own:
                own.seek(os.lseek(number, 0, os.SEEK_CUR))
                os.dup2(own.fileno(), number, os.get_inheritable(number))

    def _obstacles(self) -> Iterator[str]:
        if library := green_threads.patcher_of("socket"):
            yield f"{library}'s patches"
        for thread in threading.enumerate():
            if thread is not threading.main_thread():
                yield f"the thread {thread.name} running"
        for _, target, mode, access in self._opened():
            if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode):
                yield f"a {target} open"
            # Databases open their files for both reading and writing, and logs do not.
            elif stat.S_ISREG(mode) and access == os.O_RDWR:
                yield f"the file {target} open"
        if any(map(open_files.is_compressed, open_files.writable())):
            yield "a compressed file open"
        for folder in filter(os.path.exists, self._folders):
            yield f"the temporary folder {folder}"  # One worker's exit hook would remove it for all.
        if processes.children(os.getpid()):
            yield "a subprocess running"
        if _has_threads_after_fork():
            yield "native threads running, such as OpenMP's"

    def _opened(self) -> Iterator[tuple[int, str, int, int]]:
        return (one for one in _descriptors() if one not in self._descriptors_before)


@contextmanager
def _observed(owner: object, name: str, note: Callable[..., object]) -> Iterator[None]:
    """Meanwhile, `note` gets the result and the arguments of each call to that function."""
    original, is_observed = getattr(owner, name), True

    @wraps(original)
    def observer(*args: object, **kwargs: object) -> object:
        result = original(*args, **kwargs)
        if is_observed:  # `from ... import` keeps this function for good.
            note(result, *args, **kwargs)
        return result

    setattr(owner, name, observer)
    try:
        yield
    finally:
        is_observed = False
        if getattr(owner, name) is observer:
            setattr(owner, name, original)


def _instances(kind: type) -> list[Any]:
    # Not isinstance, which would make lazy proxies such as Django's load.
    return [one for one in gc.get_objects() if issubclass(type(one), kind)]


def _descriptors() -> list[tuple[int, str, int, int]]:
    """The number, target, file mode and access mode of each that is open."""
    found = []
    for number in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            access = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE
            found.append((number, os.readlink(f"/proc/self/fd/{number}"), os.fstat(number).st_mode, access))
    return found


def _has_threads_after_fork() -> bool:
    """OpenBLAS stops its threads for a fork, and is safe. OpenMP's remain, and a child waits for them."""

    def has_threads() -> bool:
        return len(os.listdir("/proc/self/task")) > 1

    if has_threads():
        if not (child := os.fork()):
            os._exit(0)
        with suppress(ChildProcessError, ProcessLookupError):  # Job code may reap children itself.
            os.kill(child, signal.SIGKILL)  # It may be stuck in a library's fork handler.
            os.waitpid(child, 0)
    deadline = time.monotonic() + _THREAD_EXIT_TIME
    while has_threads() and time.monotonic() < deadline:
        time.sleep(0.001)
    return has_threads()
