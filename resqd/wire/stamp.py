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

CRASHED, TIMED_OUT, CANCELLED, INTERRUPTED = "crashed", "timed_out", "cancelled", "interrupted"


@dataclass(frozen=True)
class Mark:
    """How the last run was cut short. Recovery writes it; the next worker applies the policy."""

    kind: str
    reason: str
    backtrace: list[str] = field(default_factory=list)
    worker: str = ""
    duration: float = 0.0


class Stamp(NamedTuple):
    id: str | None = None
    attempt: int = 1
    deaths: int = 0  # Daemons or hosts that died under this job.
    mark: Mark | None = None
    unique: str | None = None  # "<lock>.<token>". Last, because the scripts look for it at the very end.

    @classmethod
    def read(cls, value: Any) -> "Stamp":
        try:
            fields = dict(value)
            if fields.pop("v") == FORMAT:
                mark = fields.pop("mark", None)
                stamp = cls(**fields, mark=mark and Mark(**mark))
                if stamp._is_sound():
                    return stamp
        except (TypeError, ValueError, KeyError):
            pass
        raise InvalidPayload(f'the "resqd" key is not in format {FORMAT}')

    def apply(self, payload: bytes) -> bytes:
        """`payload`, which must be a valid one, with this stamp in place of any other."""
        body, uuid = split_member(without_stamp(payload))
        fields = {key: value for key, value in self._asdict().items() if value != self._field_defaults[key]}
        encoded = json.dumps({"v": FORMAT} | fields, separators=(",", ":"), default=vars).encode()
        return b"".join([body.rstrip()[:-1], _KEY, encoded, b"}", uuid])

    def _is_sound(self) -> bool:
        mark = Mark("", "") if self.mark is None else self.mark
        return (
            isinstance(mark, Mark)
            and isinstance(mark.backtrace, list)
            and isinstance(mark.duration, int | float)
            and all(isinstance(text, str) for text in (mark.kind, mark.reason, mark.worker, *mark.backtrace))
            and all(isinstance(text, str | None) for text in (self.id, self.unique))
            and all(type(count) is int and 0 <= count < 2**31 for count in (self.attempt, self.deaths))
        )


def without_stamp(payload: bytes) -> bytes:
    body, uuid = split_member(payload)
    head, found, tail = body.rpartition(_KEY)
    if not found or not tail.endswith(b"}"):
        return payload
    try:
        json.loads(tail[:-1])  # Fails unless the key is the payload's own, and its last.
    except (ValueError, RecursionError):
        return payload
    return head + b"}" + uuid
