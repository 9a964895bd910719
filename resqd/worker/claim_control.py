"""Whether a process's lanes may claim jobs, and where they sleep while they may not or there are none.

The supervisor's orders are in the slot file. It writes to the channel after changing them, only to wake us.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from select import EPOLLIN, epoll  # Bound now, because gevent removes epoll from the module.

from resqd.ipc import Channel, WakePipe
from resqd.ipc.slots import Slot, SlotFile

_GLANCE = 0.01
_EPOLLEXCLUSIVE = 1 << 28  # Linux then wakes only one waiter. Not every build of Python names it.


class ClaimControl:
    def __init__(self, orders: SlotFile, channel: Channel, wake_pipe: WakePipe) -> None:
        self._orders, self._channel, self._wake_pipe = orders, channel, wake_pipe
        self._front = threading.Lock()  # One idle lane listens, and the others queue behind it.
        self._solo_lock = threading.Lock()
        self._soloists: set[Slot] = set()
        self._poll = epoll()
        self._poll.register(channel.socket, EPOLLIN)
        self._poll.register(wake_pipe.read_fd, EPOLLIN | _EPOLLEXCLUSIVE)

    @property
    def is_open(self) -> bool:
        return not (self._orders.paused or self._orders.retiring or self._soloists)

    @property
    def is_retiring(self) -> bool:
        return self._orders.retiring

    def retire(self, why: str) -> None:
        """Start no further job, and have the supervisor replace this process."""
        for slot in self._orders.slots:
            slot.end_batch_early()
        if not self._orders.retiring:
            self._orders.retire()
            self._channel.send("retiring", why=why)

    def await_grant(self, lane: int) -> None:
        """Returns once that lane may start, or never will."""
        while self._orders.granted <= lane and not self._orders.retiring:
            if lane:
                time.sleep(_GLANCE)  # The channel now belongs to the lanes that have started.
            else:
                self._await_orders()

    def rest(self) -> None:
        """Sleep until there may be work, or it is time to retire."""
        with self._front:
            while not self._orders.retiring:
                if self._soloists:
                    time.sleep(_GLANCE)
                elif self._orders.paused:
                    self._await_orders()
                else:
                    for descriptor, _ in self._poll.poll():
                        if descriptor != self._wake_pipe.read_fd:
                            self._await_orders()
                    if self.is_open and self._wake_pipe.answer():
                        return

    @contextmanager
    def alone(self, slot: Slot) -> Iterator[None]:
        """Hold back the other lanes, so that if the process dies it is clear which job to blame."""
        self._soloists.add(slot)
        try:
            with self._solo_lock:
                while any(other.is_busy and other not in self._soloists for other in self._orders.slots):
                    time.sleep(_GLANCE)
                yield
        finally:
            self._soloists.discard(slot)
            self._wake_pipe.wake()

    def _await_orders(self) -> None:
        if self._channel.receive() is None:
            self._orders.retire()  # The supervisor has written this process off.
