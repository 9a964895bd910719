"""Redis as providers run it: TLS, restricted users, missing commands."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.redis_server import free_port
from tests.support.waiting import tool

MANUAL = Path(__file__).parent.parent / "docs/redis.md"


def certificate(folder, name, *options):
    subject = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options]
    argv = [tool("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    subprocess.run([*argv, *subject], cwd=folder, check=True, capture_output=True)


def test_tls_with_a_private_ca_and_client_certificates(daemon, new_redis, ledger):
    folder, port = daemon.folder, free_port()
    certificate(folder, "ca", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certificate(folder, "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certificate(folder, "client", *signed)
    files = {"cert": "server.pem", "key": "server.key", "ca-cert": "ca.pem"}
    options = [part for kind, name in files.items() for part in (f"--tls-{kind}-file", folder / name)]
    server = new_redis("--tls-port", port, *options).start()

    def refusal(**settings):
        done = daemon.configure(redis=settings).command("check", check=False)
        assert done.returncode == 1
        return done.stderr

    assert "certificate verify failed" in refusal(url=f"rediss://127.0.0.1:{port}")
    assert f"rediss://127.0.0.1:{port}" in refusal(ca_file="ca.pem")
    assert "missing.pem" in refusal(cert_file="missing.pem", key_file="client.key")
    assert "mismatch" in refusal(url=f"rediss://localhost:{port}", cert_file="client.pem")
    daemon.configure(redis={"url": f"rediss://127.0.0.1:{port}"}).start()
    for n in range(3):
        server.push("Note", n)
        daemon.until(lambda n=n: n in ledger.values())


@pytest.fixture
def restricted(daemon, redis):
    """The daemon logs in as the user that the manual sets up."""
    [line] = re.findall(r"^ACL SETUSER resqd .*?(?=\n```)", MANUAL.read_text(), re.MULTILINE | re.DOTALL)
    redis.client.execute_command(*line.split())
    (daemon.folder / "password").write_text("PASSWORD\r\n")
    return daemon.configure(redis={"username": "resqd", "password_file": "password"})


def test_the_published_acl_is_enough_for_everything(restricted, redis, client, ledger):
    restricted.configure(
        redis={"url": redis.url},
        jobs={"retries": 1, "backoff": "1ms"},
        default={"queues": ["*"]},
        queue={"limited": {"max_running": 1, "rate": "10/s"}},
        schedule={"tick": {"job": "Note", "args": ["tick"], "every": "500ms", "overlap": False}},
    )
    client.enqueue("Note", "slow", 0.05, priority=1, unique=True)
    client.enqueue("Note", "limited", queue="limited")
    client.enqueue("Die", "kill")
    client.enqueue("Fail", priority=1)
    restricted.command("enqueue", "Note", "delayed", "--in", "1ms")
    assert "Warning" not in restricted.command("check").stdout
    restricted.start().until(lambda: len(set(ledger.values())) == 4 and len(redis.failures()) == 2)
    for command in ("status", "queues", "workers", "failed summary", "delayed list", "pause", "resume"):
        restricted.command(command)
    restricted.command("failed retry", "--all")
    restricted.stop()
    assert {entry["object"] for entry in redis.client.acl_log()} <= {"client|setinfo"}  # redis-py's greeting.
    assert restricted.events("redis.no_tracking") == []


def test_a_refusal_names_the_command_or_the_password(restricted, redis):
    redis.client.execute_command("ACL", "SETUSER", "resqd", "-evalsha")
    assert "evalsha" in restricted.command("check", check=False).stderr.lower()
    (restricted.folder / "password").write_text("wrong")
    assert "password" in restricted.start().await_event("redis.unavailable")[0]["error"]
    redis.client.execute_command("ACL", "SETUSER", "resqd", "+evalsha", ">wrong")
    restricted.await_event("redis.restored")


@pytest.mark.parametrize("rule", ["-client", "resetchannels"])
def test_without_tracking_it_polls(restricted, redis, ledger, rule):
    redis.client.execute_command("ACL", "SETUSER", "resqd", rule)
    restricted.start().await_event("redis.no_tracking")
    redis.push("Note", 1)
    restricted.until(ledger.values)


def test_redis_cluster_is_refused(daemon, new_redis):
    cluster = new_redis("--cluster-enabled", "yes").start()
    done = daemon.configure(redis={"url": cluster.url}).command("run", check=False)
    assert (done.returncode, "Redis Cluster" in done.stderr) == (78, True)


def test_an_unreachable_sentinel_is_named(daemon):
    address = f"127.0.0.1:{free_port()}"
    daemon.configure(redis={"sentinel": {"addresses": [address], "master": "main"}})
    assert f"Sentinel {address}" in daemon.command("check", check=False).stderr
