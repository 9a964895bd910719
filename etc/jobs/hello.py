"""A sample job. Try `resqd enqueue hello Ada`, then `journalctl -u resqd`."""

import resqd


@resqd.job("hello", queue="resqd-sample")
def hello(name: str = "world") -> None:
    print(f"Hello, {name}!")
