"""Describes an exception for the failed list and the log: no source lines, no local variables."""

import errno
import os
from traceback import walk_tb

from resqd.errors import ConfigError, error_name, leaves
from resqd.ipc import messages
from resqd.ipc.channel import Channel
from resqd.system import is_own_code
from resqd.wire.records import ErrorReport, frame_line

_MOST_CAUSES = 5


def describe(error: BaseException) -> ErrorReport:
    backtrace, cause = _frames(error), error
    if isinstance(error, BaseExceptionGroup):
        for leaf in leaves(error)[:_MOST_CAUSES]:
            backtrace += [f"holding {error_name(type(leaf))}: {_message(leaf)}", *_frames(leaf)]
    for _ in range(_MOST_CAUSES):
        earlier = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
        if earlier is None:
            break
        cause = earlier
        backtrace += [f"caused by {error_name(type(cause))}: {_message(cause)}", *_frames(cause)]
    return ErrorReport.bounded(error_name(type(error)), _message(error) + _advice(error, cause), backtrace)


def report(channel: Channel, error: BaseException) -> None:
    """Tell the supervisor why this process cannot go on."""
    failure = describe(error)
    message = failure.error if isinstance(error, ConfigError) else f"{failure.exception}: {failure.error}"
    channel.send(messages.Failed(message, failure.backtrace))


def _frames(error: BaseException) -> list[str]:
    return [
        frame_line(frame.f_code.co_filename, line, frame.f_code.co_qualname)
        for frame, line in reversed(list(walk_tb(error.__traceback__)))
        if not is_own_code(frame.f_code.co_filename)
    ]


def _message(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"sys.exit({error.code!r}) was called"
    try:
        if isinstance(error, BaseExceptionGroup):
            inner = "; ".join(
                f"{error_name(type(one))}: {_message(one)}" for one in error.exceptions[:_MOST_CAUSES]
            )
            return f"{error.message}: {inner}"
        return "\n".join([str(error), *getattr(error, "__notes__", ())])
    except Exception:
        return "(its message could not be printed)"


def _advice(*errors: BaseException) -> str:
    is_read_only = any(isinstance(error, OSError) and error.errno == errno.EROFS for error in errors)
    if is_read_only and "INVOCATION_ID" in os.environ:
        unit = os.environ.get("RESQD_UNIT", "resqd")
        return (
            " (the systemd unit's sandbox makes most folders read-only;"
            f" allow this one with ReadWritePaths= in `systemctl edit {unit}`)"
        )
    return ""
