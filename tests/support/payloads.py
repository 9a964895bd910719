"""Payloads and jobs, for tests that need no daemon."""

from resqd.api.pipeline import Target
from resqd.model.delivery import DEFAULTS
from resqd.wire.payload import parse, read_job


def decode(payload, queue="default", fallback_id="id"):
    return read_job(parse(payload), queue, fallback_id, revive=True)


def encode(name, call, **options):
    [command] = Target(name, DEFAULTS.changed(options)).commands([call], "_prioritized")
    return command.payloads[0]
