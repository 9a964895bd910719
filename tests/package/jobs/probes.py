"""The jobs that run in the containers. They keep their files in the working directory."""

import ctypes
import getpass
import mmap
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import resqd

VERSION = "v1"


def note(*words):
    with open("ledger", "a") as ledger:
        ledger.write(" ".join(map(str, words)) + "\n")


@resqd.job("tick")
def tick(number):
    if not os.path.exists("hurry"):
        time.sleep(0.05)
    note(number, VERSION)


@resqd.job("hold")
def hold():
    note("started")
    while not os.path.exists("release"):
        time.sleep(0.02)
    note("finished")


@resqd.job("nothing")
def nothing():
    pass


@resqd.job("boom")
def boom():
    raise ValueError("first line\nsecond line")


@resqd.job("identify")
def identify():
    note(getpass.getuser(), sys.prefix, VERSION)


@resqd.job("write")
def write(path):
    Path(path).write_text("written")


@resqd.job("ordinary")
def ordinary():
    """All that the sandbox promises to allow."""
    with socket.create_connection(("localhost", 6379)) as link:
        link.sendall(b"PING\r\n")
        assert link.recv(7) == b"+PONG\r\n"
    assert socket.if_nameindex()
    assert subprocess.check_output(["sh", "-c", "echo hi"]) == b"hi\n"
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
    for folder in ("/tmp", "/var/tmp", "/dev/shm", ".", Path.home()):
        tempfile.NamedTemporaryFile(dir=folder).close()
    assert Path("/proc/cpuinfo").read_text()

    # What a JIT does: write a function's machine code, then call it.
    code = {"x86_64": "b82a000000c3", "aarch64": "40058052c0035fd6"}[os.uname().machine]
    page = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex(code))
    assert ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))() == 42
