"""The `resqd_queues` fixture. pytest finds it wherever resqd is installed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from resqd.testing import Queues


@pytest.fixture
def resqd_queues() -> "Iterator[Queues]":
    """Captures enqueues for the length of a test. See `resqd.testing`."""
    from resqd.testing import capture  # Only tests that ask for it pay for the import.

    with capture() as queues:
        yield queues
