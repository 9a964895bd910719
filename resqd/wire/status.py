"""A daemon's status as it is stored in Redis, where pools and limits are objects by name."""

import json

from resqd.model.status import DaemonStatus
from resqd.model.structs import build


def encode(status: DaemonStatus) -> str:
    limits = {
        name: {"max_running": status.max_running.get(name), "rate": status.rates.get(name)}
        for name in status.max_running | status.rates
    }
    stored = vars(status) | {"pools": {pool.name: pool for pool in status.pools}, "limits": limits}
    return json.dumps(stored, default=vars)


def decode(stored: bytes) -> DaemonStatus:
    found = json.loads(stored)
    limits = found["limits"].items()
    found.setdefault("max_running", {name: one["max_running"] for name, one in limits if one["max_running"]})
    found.setdefault("rates", {name: one["rate"] for name, one in limits if one["rate"]})
    found["pools"] = [pool | {"name": name} for name, pool in found["pools"].items()]
    return build(DaemonStatus, found)
