"""A job that writes its number, as it starts and as it ends, to a file for its own thread."""

import os
import struct
import threading
import time

import resqd

_local = threading.local()


@resqd.job("Numbered")
def numbered(number, seconds):
    if not hasattr(_local, "file"):
        name = f"{os.environ['HOST']}.{os.urandom(6).hex()}.lane"
        _local.file = os.open(os.path.join(os.environ["LEDGER"], name), os.O_WRONLY | os.O_CREAT)
    os.write(_local.file, struct.pack("i", -number))
    if seconds:
        time.sleep(seconds)
    os.write(_local.file, struct.pack("i", number))
