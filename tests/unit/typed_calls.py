"""Only for mypy. In strict mode an unused `ignore` is an error, so each one proves that a call is caught."""

from datetime import timedelta
from typing import assert_type

import resqd


@resqd.job("Reports::Monthly", queue="reports", timeout="5m", retries=5, retry_on=[OSError])
def monthly(account: int, month: str = "last") -> float:
    return 1.0


@resqd.job
def bare(*, flag: bool) -> None: ...


def right(client: resqd.Client) -> None:
    assert_type(monthly(42), float)
    assert_type(monthly.enqueue(42, month="2026-12"), bool)
    monthly.using(priority=10, delay=timedelta(minutes=1)).using(priority=None).enqueue(42)
    bare.using(unique="key").enqueue(flag=True)
    assert_type(client.enqueue_many("Name", [[1], (2,)], queue="q"), int)
    assert_type(resqd.current().attempt, int)


def wrong(client: resqd.Client) -> None:
    monthly("42")  # type: ignore[arg-type]
    monthly.enqueue()  # type: ignore[call-arg]
    monthly.enqueue(42, mnoth="x")  # type: ignore[call-arg]
    monthly.using(priority=10).enqueue("42")  # type: ignore[arg-type]
    monthly.using(priority="high")  # type: ignore[arg-type]
    monthly.using(retries=1)  # type: ignore[call-arg]
    bare.using(delay=1).enqueue(True)  # type: ignore[call-arg]
    client.enqueue("Name", qeueu="q")  # type: ignore[call-arg]
    resqd.job("Name", on_interrupt="ignore")  # type: ignore[call-overload]
    resqd.middleware(bare)  # type: ignore[type-var]
