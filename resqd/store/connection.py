"""Opens connections that behave alike on every redis-py: RESP2, fixed timeouts, no hidden retries."""

import inspect
from typing import Any
from urllib.parse import urlsplit

from redis import Redis
from redis.backoff import NoBackoff
from redis.connection import Connection, SSLConnection, parse_url
from redis.exceptions import RedisError
from redis.retry import Retry
from redis.sentinel import Sentinel

from resqd.config import read_secret, settings
from resqd.errors import ConfigError, StoreError

TIMEOUT = 5.0
_SENTINEL_TIMEOUT = 1.0
# Options that switch newer behaviour off, for a redis-py that has it: RESP3, whose replies have other
# shapes, and looking its own version up on disk in each new process.
_PLAIN = {
    name: value
    for name, value in {"protocol": 2, "driver_info": None}.items()
    if name in inspect.signature(Redis).parameters
}


class ClusterError(StoreError):
    """The server is a Redis Cluster node, which no amount of waiting will cure."""


def describe(redis: settings.Redis) -> str:
    """The server, for messages: never with its password."""
    if redis.sentinel:
        return f"Redis primary {redis.sentinel.master!r}"
    url = urlsplit(redis.url)
    return f"Redis at {url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


def connect(redis: settings.Redis) -> Any:
    """A connected redis-py Connection, or StoreError."""
    try:
        options = _options(redis)
        if redis.sentinel:
            options["host"], options["port"] = _find_primary(redis.sentinel)
        connection = options.pop("connection_class", Connection)(**options)
        connection.send_command("HELLO", 2)
        reply = connection.read_response()
    except (RedisError, ConfigError, OSError, TypeError, ValueError) as error:
        raise StoreError(f"cannot connect to {describe(redis)}: {error}") from None
    server = dict(zip(reply[::2], reply[1::2], strict=True))
    if server[b"mode"] == b"cluster":
        raise ClusterError(f"{describe(redis)} is a Redis Cluster node; Resque's keys need a single primary")
    if server[b"mode"] == b"sentinel":
        raise StoreError(f"{describe(redis)} is a Sentinel; name it under [redis.sentinel] instead")
    if redis.sentinel and server[b"role"] != b"master":
        raise StoreError(f"{describe(redis)} is not yet a primary at {options['host']}:{options['port']}")
    return connection


def _options(redis: settings.Redis) -> dict[str, Any]:
    from_url: dict[str, Any] = parse_url(redis.url)  # type: ignore[no-untyped-call]
    tls = from_url.get("connection_class") is SSLConnection
    options = _basics(TIMEOUT, tls) | from_url | _credentials(redis) | _PLAIN
    if "path" in options:
        del options["socket_connect_timeout"]  # redis-py 4 has none for unix://.
    return options


def _basics(timeout: float, tls: bool) -> dict[str, Any]:
    return {
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "retry": Retry(NoBackoff(), 0),
        "encoding_errors": "surrogateescape",
    } | ({"ssl_check_hostname": True} if tls else {})


def _credentials(given: settings.Credentials) -> dict[str, str]:
    for file in filter(None, [given.ca_file, given.cert_file, given.key_file]):
        file.open().close()  # The TLS library's error would not name it.
    options = {
        "username": given.username,
        "password": given.password_file and read_secret(given.password_file),
        "ssl_ca_certs": given.ca_file,
        "ssl_certfile": given.cert_file,
        "ssl_keyfile": given.key_file,
    }
    return {name: str(value) for name, value in options.items() if value}


def _find_primary(sentinel: settings.Sentinel) -> tuple[str, int]:
    tls = bool(sentinel.tls or sentinel.ca_file or sentinel.cert_file)
    options = _basics(_SENTINEL_TIMEOUT, tls) | _credentials(sentinel) | {"ssl": tls}
    problems = []
    for host, port in sentinel.addresses:
        # One at a time, because older redis-py neither says why a Sentinel failed nor survives a refusal.
        asked = Sentinel([(host, port)], sentinel_kwargs=options)
        try:
            asked.sentinels[0].ping()
            primary: tuple[str, int] = asked.discover_master(sentinel.master)
            return primary
        except RedisError as error:
            problems.append(f"Sentinel {host}:{port}: {error}")
        finally:
            asked.sentinels[0].connection_pool.disconnect()
    raise StoreError(f"cannot find Redis primary {sentinel.master!r}: " + "; ".join(problems))
