import time
from collections import Counter

import resqd

seconds = Counter()


@resqd.middleware
def timed(job):
    began = time.monotonic()
    try:
        yield
    finally:
        seconds[job.name] += time.monotonic() - began
