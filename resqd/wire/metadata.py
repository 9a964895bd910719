"""The one extra payload key, `resqd`, that carries a job's history from run to run.

It is spliced in and out as the last key, so the producer's own bytes never change.
"""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from resqd.errors import InvalidPayload
from resqd.wire.priority import split_member

FORMAT = 1
_KEY = b',"resqd":'
_LONGEST = 2**19

CRASHED, TIMED_OUT, CANCELLED, INTERRUPTED = "crashed", "timed_out", "cancelled", "interrupted"
SUSPECT = "suspect"  # Its process died with several jobs running, so it must run alone to clear itself.


@dataclass(frozen=True)
class Interruption:
    """How the last run was cut short. Recovery writes it; the next worker applies the policy."""

    kind: str
    reason: str
    backtrace: list[str] = field(default_factory=list)
    worker: str = ""
    duration: float = 0.0

    @property
    def is_failure(self) -> bool:
        return self.kind in (CRASHED, TIMED_OUT, CANCELLED)


class Metadata(NamedTuple):
    id: str | None = None
    attempt: int = 1
    deaths: int = 0  # Daemons or hosts that died under this job.
    mark: Interruption | None = None
    unique: str | None = None  # "<lock>.<token>". Last, because the scripts look for it at the very end.

    @classmethod
    def read(cls, value: Any) -> "Metadata":
        try:
            fields = dict(value)
            if fields.pop("v") == FORMAT:
                mark = fields.pop("mark", None)
                stamp = cls(**fields, mark=mark and Interruption(**mark))
                if stamp._is_sound():
                    return stamp
        except (TypeError, ValueError, KeyError):
            pass
        raise InvalidPayload(f'the "resqd" key is not in format {FORMAT}')

    def apply(self, payload: bytes) -> bytes:
        """`payload`, which must be a valid one, with this stamp in place of any other."""
        body, uuid = split_member(split_stamp(payload)[0])
        fields = {key: value for key, value in self._asdict().items() if value != self._field_defaults[key]}
        encoded = json.dumps({"v": FORMAT} | fields, separators=(",", ":"), default=vars).encode()
        return b"".join([body.rstrip()[:-1], _KEY, encoded, b"}", uuid])

    def _is_sound(self) -> bool:
        mark = Interruption("", "") if self.mark is None else self.mark
        return (
            isinstance(mark, Interruption)
            and isinstance(mark.backtrace, list)
            and isinstance(mark.duration, int | float)
            and all(isinstance(text, str) for text in (mark.kind, mark.reason, mark.worker, *mark.backtrace))
            and all(isinstance(text, str | None) for text in (self.id, self.unique))
            and all(type(count) is int and 0 <= count < 2**31 for count in (self.attempt, self.deaths))
        )


def split_stamp(payload: bytes) -> tuple[bytes, bytes]:
    """The payload without its stamp, and the stamp as it was spliced in."""
    body, uuid = split_member(payload)
    start = body.rfind(_KEY, -_LONGEST)
    if start < 0 or not body.endswith(b"}"):
        return payload, b""
    try:
        json.loads(body[start + len(_KEY) : -1])  # Fails unless the key is the payload's own, and its last.
    except (ValueError, RecursionError):
        return payload, b""
    return body[:start] + b"}" + uuid, body[start:-1]
