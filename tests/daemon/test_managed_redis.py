"""Redis as providers run it: TLS, restricted users, missing commands."""

import re
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

import resqd
from tests.support.redis_server import free_port
from tests.support.waiting import tool

MANUAL = Path(__file__).parents[2] / "docs/redis.md"


def certificate(folder, name, *options):
    subject = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options]
    argv = [tool("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    subprocess.run([*argv, *subject], cwd=folder, check=True, capture_output=True)


def tls_options(folder, port):
    """Makes a CA, and certificates for a server at 127.0.0.1 and for a client."""
    certificate(folder, "ca", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certificate(folder, "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certificate(folder, "client", *signed)
    files = {"cert": "server.pem", "key": "server.key", "ca-cert": "ca.pem"}
    options = [part for kind, name in files.items() for part in (f"--tls-{kind}-file", folder / name)]
    return ["--tls-port", port, *options]


def test_tls_options_in_the_url(new_redis, tmp_path):
    port = free_port()
    options = [*tls_options(tmp_path, port), "--tls-auth-clients", "optional", "--tls-protocols", "TLSv1.2"]
    server = new_redis(*options).start()
    ca, pem = f"ssl_ca_certs={tmp_path}/ca.pem", quote((tmp_path / "ca.pem").read_text())

    def enqueue(query, host="127.0.0.1"):
        client = resqd.Client(f"rediss://{host}:{port}/0?{query}")
        client.enqueue("Note", query)
        client.close()

    working = [f"ssl_cert_reqs={word}" for word in ("none", "CERT_NONE", "None", "ssl.CERT_NONE", "0")]
    working += [f"{ca}&ssl_cert_reqs=CERT_REQUIRED", f"ssl_ca_data={pem}", f"{ca}&ssl_min_version=TLSv1_2"]
    working += [f"{ca}&ssl_ciphers=ECDHE-ECDSA-AES128-GCM-SHA256&ssl_exclude_verify_flags=VERIFY_X509_STRICT"]
    for query in working:
        enqueue(query)
    enqueue(any_name := f"{ca}&ssl_check_hostname=False", "localhost")
    for query, host, why in [
        ("ssl_cert_reqs=optional", "127.0.0.1", "certificate verify failed"),
        ("ssl_check_hostname=false", "127.0.0.1", "certificate verify failed"),
        (ca, "localhost", "mismatch"),
        (f"{ca}&ssl_min_version=772", "127.0.0.1", "(?i)protocol.version"),
        (f"{ca}&ssl_ciphers=AES128-SHA", "127.0.0.1", "(?i)handshake"),
        (f"{ca}&ssl_include_verify_flags=VERIFY_CRL_CHECK_LEAF", "127.0.0.1", "CRL"),
        (f"{ca}.missing", "127.0.0.1", "ca.pem.missing"),
    ]:
        with pytest.raises(resqd.StoreError, match=why):
            enqueue(query, host)
    assert [job["args"][0] for job in server.queued()] == [*working, any_name]


def test_a_primary_is_found_through_a_sentinel_over_tls(new_redis, redis, tmp_path):
    port = free_port()
    (config := tmp_path / "sentinel.conf").write_text(f"sentinel monitor main 127.0.0.1 {redis.port} 1\n")
    sentinel = new_redis("--sentinel", *tls_options(tmp_path, port), config_file=config).start()
    (file := tmp_path / "resqd.toml").write_text(
        f"[redis.sentinel]\naddresses = '127.0.0.1:{port}'\nmaster = 'main'\n"
        "ca_file = 'ca.pem'\ncert_file = 'client.pem'\nkey_file = 'client.key'"
    )
    resqd.Client.from_config(file).enqueue("Note", 1)
    assert len(redis.queued()) == 1
    with pytest.raises(resqd.StoreError, match="is a Sentinel"):
        resqd.Client(sentinel.url).enqueue("Note", 1)


def test_tls_with_a_private_ca_and_client_certificates(daemon, new_redis, ledger):
    port = free_port()
    server = new_redis(*tls_options(daemon.folder, port)).start()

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


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_url_that_can_never_work_is_status_78(daemon, redis, new_redis, command):
    cluster = new_redis("--cluster-enabled", "yes").start()
    for url, why in {
        cluster.url: "Redis Cluster",
        f"{redis.url}?db=99": "DB index is out of range",
        f"{redis.url}?ssl_cert_reqs=none": "rediss://",
    }.items():
        done = daemon.configure(redis={"url": url}).command(command, check=False)
        assert (done.returncode, why in done.stderr) == (78, True), done.stderr


def test_an_unreachable_sentinel_is_named(daemon):
    address = f"127.0.0.1:{free_port()}"
    daemon.configure(redis={"sentinel": {"addresses": [address], "master": "main"}})
    assert f"Sentinel {address}" in daemon.command("check", check=False).stderr
