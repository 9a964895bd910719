"""The jobs that the demo runs."""

import logging
import time

import resqd


@resqd.job("Mail::Welcome", queue="mail")
def welcome(name: str) -> None:
    logging.getLogger("mail").info("sending a welcome to %s", name)
    time.sleep(0.05)


@resqd.job("Reports::Monthly", queue="reports")
def monthly(account: int) -> None:
    print(f"report for account {account}, at priority {resqd.current().priority}")


@resqd.job("Billing::Charge", queue="billing")
def charge(account: int) -> None:
    raise ValueError(f"the card of account {account} has expired")


@resqd.job("Webhooks::Deliver", queue="billing", retries=2, backoff="500ms")
def deliver() -> None:
    if resqd.current().attempt == 1:
        raise ConnectionError("the receiver is not answering")


@resqd.job("Reports::Export", queue="reports", timeout="1s")
def export() -> None:
    time.sleep(60)
