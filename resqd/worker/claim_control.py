"""Whether a worker may claim jobs, and where it sleeps while it may not or there are none.

The supervisor's orders are in the slot file. It writes to the channel after changing them, only to wake us.
"""

from collections.abc import Callable
from select import EPOLLIN, epoll  # Bound now, because gevent removes epoll from the module.

from resqd import ipc
from resqd.ipc import messages
from resqd.ipc.channel import Channel
from resqd.ipc.slots import SlotFile
from resqd.ipc.wake_pipe import WakePipe

_EPOLLEXCLUSIVE = 1 << 28  # Linux then wakes only one waiter. Not every build of Python names it.


class ClaimControl:
    def __init__(self, orders: SlotFile, channel: Channel) -> None:
        self._orders, self._channel = orders, channel
        self._pool = WakePipe(ipc.WAKE_READ_FD, ipc.WAKE_WRITE_FD)  # Written when there may be work.
        self._check_ins = orders.check_ins
        self._own: WakePipe | None = None
        self._for_orders, self._for_work = epoll(), epoll()
        self._for_orders.register(channel.socket, EPOLLIN)
        self._for_work.register(channel.socket, EPOLLIN)
        self._for_work.register(self._pool.read_fd, EPOLLIN | _EPOLLEXCLUSIVE)
        self.on_retire: Callable[[], None] = lambda: None
        self.has_leftovers = False  # An interrupted job may have left a thread or a subprocess at work.

    @property
    def is_open(self) -> bool:
        return not (self._orders.paused or self._orders.retiring)

    @property
    def is_retiring(self) -> bool:
        return bool(self._orders.retiring)

    def retire(self, why: str) -> None:
        """Start no further job, and have the supervisor replace this process."""
        self.on_retire()
        if not self._orders.retiring:
            self._orders.retiring = True
            self._channel.send(messages.Retiring(why))

    def retire_with_leftovers(self, why: str) -> None:
        """Only the end of this process is sure to end all that an interrupted job has started."""
        self.has_leftovers = True
        self.retire(why)

    def wake_another(self) -> None:
        self._pool.wake()

    def also_wake_on(self, pipe: WakePipe) -> None:
        self._own = pipe
        for poll in (self._for_orders, self._for_work):
            poll.register(pipe.read_fd, EPOLLIN)

    def await_grant(self) -> None:
        """Returns once this process may start, or never will."""
        while not self._orders.granted and not self._orders.retiring:
            self.sleep(wants_work=False)

    def sleep(self, wants_work: bool) -> bool:
        """Until anything happens. Returns whether to claim: there may be work, or Redis may have changed."""
        has_work = False
        for descriptor, _ in (self._for_work if wants_work else self._for_orders).poll():
            if descriptor == self._pool.read_fd:
                has_work = True
            elif self._own and descriptor == self._own.read_fd:
                self._own.answer()
            elif self._channel.receive() is None:
                self._for_orders.unregister(descriptor)  # The supervisor has written this process off.
                self._orders.retiring = True
        if self._check_ins != (check_ins := self._orders.check_ins):
            self._check_ins = check_ins
            return True
        return has_work and self.is_open and self._pool.answer()
