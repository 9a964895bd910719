"""A Redis and a state folder as JSON. Bytes are written as Latin-1, which keeps most of them readable."""

from pathlib import Path

_READ = {
    "string": ["GET"],
    "list": ["LRANGE", 0, -1],
    "set": ["SORT", "ALPHA"],
    "zset": ["ZRANGE", 0, -1, "WITHSCORES"],
    "hash": ["HGETALL"],
}
_WRITE = {"string": "SET", "list": "RPUSH", "set": "SADD", "zset": "ZADD", "hash": "HSET"}
_AS_LIST = "local reply = redis.call(unpack(ARGV)) return type(reply) == 'table' and reply or { reply }"


def take(client, state):
    keys = {}
    for key in sorted(client.keys()):
        kind = client.type(key).decode()
        command, *options = _READ[kind]
        values = [value.decode("latin-1") for value in client.eval(_AS_LIST, 0, command, key, *options)]
        keys[key.decode("latin-1")] = {"type": kind, "expires_in_ms": client.pttl(key), "values": values}
    files = {
        str(file.relative_to(state)): file.read_bytes().decode("latin-1")
        for file in sorted(state.rglob("*"))
        if file.is_file()
    }
    return {"keys": keys, "files": files}


def restore(stored, client, state):
    for name, key in stored["keys"].items():
        values = [value.encode("latin-1") for value in key["values"]]
        order = -1 if key["type"] == "zset" else 1  # ZADD takes each score before its member.
        client.execute_command(_WRITE[key["type"]], name.encode("latin-1"), *values[::order])
        if key["expires_in_ms"] > 0:
            client.pexpire(name.encode("latin-1"), key["expires_in_ms"])
    for name, content in stored["files"].items():
        (state / name).parent.mkdir(parents=True, exist_ok=True)
        (state / name).write_bytes(content.encode("latin-1"))
    _move_to_this_boot(state)


def _move_to_this_boot(state):
    """Slots are trusted only in the boot and the folder that wrote them, and they name processes there."""
    boot, lock = Path("/proc/sys/kernel/random/boot_id").read_text().strip(), (state / "lock").stat()
    for run in state.glob("runs-1/*"):
        (run / "origin").write_text(f"{boot} {lock.st_dev} {lock.st_ino}")
        for slot_file in run.glob("?" * 12):
            with slot_file.open("r+b") as file:
                file.seek(5 * 8)
                file.write(bytes(2 * 8))  # The worker's process group and session.
