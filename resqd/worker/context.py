"""What the parts of a worker process have in common. Nothing here changes once it is built."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from resqd import config
from resqd.config import Config, settings
from resqd.ipc.channel import Channel
from resqd.ipc.messages import Spec
from resqd.ipc.slots import SlotFile
from resqd.logs.capture import Capture
from resqd.store import Server
from resqd.worker.claim_control import ClaimControl
from resqd.worker.plans import Plans


@dataclass(frozen=True)
class Setup:
    """The part that the template builds, which saves each worker time and memory."""

    spec: Spec
    channel: Channel
    config: Config
    pool: settings.Pool
    capture: Capture
    server: Server

    @classmethod
    def of(cls, spec: Spec, channel: Channel) -> Self:
        parsed = config.parse(spec["table"], Path(spec["file"]))
        capture = Capture(parsed.log.level, spec["log_style"])
        return cls(spec, channel, parsed, parsed.pool[spec["pool"]], capture, Server(parsed.redis))


@dataclass(frozen=True)
class Context(Setup):
    plans: Plans
    worker_id: str
    slot_file: SlotFile
    control: ClaimControl
    forks_per_job: bool
