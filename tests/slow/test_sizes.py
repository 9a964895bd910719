"""Very large payloads and configs leave the supervisor small and answering."""

import re
from pathlib import Path

from resqd.admin import Admin
from resqd.wire.priority import split_member
from resqd.wire.records import original_bytes

ARGS = b'"args":[%s]' % b",".join([b'{"n":[1]}'] * 2_900_000)  # 29 MB, and many times that once parsed.


def peak_megabytes(daemon):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) / 1024


def move(daemon, redis, entry):
    redis.client.rpush("resque:delayed:1", entry)
    redis.client.zadd("resque:delayed_queue_schedule", {1: 1})
    daemon.until(lambda: not redis.keys("resque:delayed*"))


def test_the_supervisor_only_skims_a_large_delayed_payload(daemon, redis):
    at_rest = peak_megabytes(daemon.start())
    move(daemon, redis, b'{"class":"J",%s,"queue":"q"}' % ARGS)
    assert {redis.client.lpop("resque:queue:q")} == {b'{"class":"J",%s}' % ARGS}

    move(daemon, redis, b'{"class":"J{{priority}:4}",%s,"queue":"q_prioritized"}' % ARGS)
    [(member, score)] = redis.client.zpopmax("resque:queue:q_prioritized")
    assert (score, split_member(member)[0].endswith(b',"class":"J{{priority}:4}",%s}' % ARGS)) == (4, True)

    for entry in (b'{"class":"J","queue":"q",%s}' % ARGS, b'{%s,"class":"J","queue":"q","id":1}' % ARGS):
        move(daemon, redis, entry)  # As node-resque writes it, and with sorted keys.
        assert {redis.client.lpop("resque:queue:q")} == {entry}
    assert peak_megabytes(daemon) < at_rest + 20


def test_a_large_entry_that_cannot_be_moved_is_recorded_without_being_parsed(daemon, redis):
    at_rest, args = peak_megabytes(daemon.start()), ARGS[: 8 + 10 * 400_000] + b"1]"
    for entry in (b'{"class":"J",%s}' % args, b'{"class":"J",%s' % args):
        move(daemon, redis, entry)
        assert {original_bytes(redis.failures()[-1]["payload"])} == {entry}
    # Its record takes a dozen copies of its 4 MB on the way to Redis. Parsing it would take far more.
    assert peak_megabytes(daemon) < at_rest + 80


def test_a_delayed_payload_is_moved_even_if_its_ends_do_not_name_it(daemon, redis):
    entry = b'{"trace":"%s","class":"J","queue":"q","args":["%s"]}' % (b"t" * 5000, b"x" * 2**20)
    move(daemon.start(), redis, entry)
    assert {redis.client.lpop("resque:queue:q")} == {entry}


def test_status_arrives_with_3000_schedules(daemon):
    schedules = {f"report {n}": {"job": "Note", "args": [n], "cron": "0 0 1 1 *"} for n in range(3000)}
    admin = Admin.from_config(daemon.configure(schedule=schedules).start().file)
    assert len(admin.local_daemon().schedules) == 3000
    assert daemon.command("status").stdout.startswith("Healthy")
    admin.close()
