"""Whether a process's lanes may claim jobs, and where they sleep while they may not or there are none."""

import os
import select
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from resqd.ipc import Bell, Channel
from resqd.slots import Slot, SlotFile, State


class Gate:
    def __init__(self, orders: SlotFile, channel: Channel, bell: Bell) -> None:
        self._orders, self._channel, self._bell = orders, channel, bell
        self._changed = threading.Condition()
        self._front = threading.Lock()  # One idle lane listens for the bell, and the others queue behind it.
        self._solo_lock = threading.Lock()
        self._soloists: set[Slot] = set()
        self._poke = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._poll = select.epoll()
        self._poll.register(self._poke, select.EPOLLIN)
        self._poll.register(bell.read_fd, select.EPOLLIN | select.EPOLLEXCLUSIVE)

    def listen(self) -> None:
        """The supervisor sends a byte after changing its orders.

        This needs a thread. That thread also receives the signals that a job blocks in its own.
        """
        with suppress(OSError):
            while self._channel.socket.recv(4096):
                self._wake()

    @property
    def is_open(self) -> bool:
        return not (self._orders.paused or self._orders.retiring or self._soloists)

    @property
    def is_retiring(self) -> bool:
        return self._orders.retiring

    def retire(self, why: str) -> None:
        """Start no further job, and have the supervisor replace this process."""
        if not self._orders.retiring:
            self._orders.retire()
            for slot in self._orders.slots:
                slot.end_batch_early()
            self._channel.send("retiring", why=why)
            self._wake()

    def await_grant(self, lane: int) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._orders.granted > lane or self._orders.retiring)
        return not self._orders.retiring

    def pause(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._orders.retiring, seconds)

    def rest(self) -> None:
        """Sleep until there may be work, or it is time to retire."""
        with self._front:
            while not self._orders.retiring:
                if self.is_open:
                    events = self._poll.poll()
                    if self.is_open and self._bell.answer():
                        return
                    if all(descriptor != self._poke for descriptor, _ in events):
                        continue
                else:
                    select.select([self._poke], [], [])
                with suppress(BlockingIOError):
                    os.eventfd_read(self._poke)

    @contextmanager
    def alone(self, slot: Slot) -> Iterator[None]:
        """Hold back the other lanes, so that if the process dies it is clear which job to blame."""
        self._soloists.add(slot)
        try:
            with self._solo_lock:
                others = self._orders.slots
                while any(
                    one not in self._soloists and State.IDLE < one.state < State.CLOSED for one in others
                ):
                    time.sleep(0.01)
                yield
        finally:
            self._soloists.discard(slot)
            self._wake()
            self._bell.ring()

    def _wake(self) -> None:
        with suppress(OSError):
            os.eventfd_write(self._poke, 1)
        with self._changed:
            self._changed.notify_all()
