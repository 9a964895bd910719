"""Opens connections that behave alike on every redis-py: RESP2, fixed timeouts, no hidden retries."""

import inspect
from typing import Any
from urllib.parse import urlsplit

from redis import Redis
from redis.backoff import NoBackoff
from redis.connection import Connection, parse_url
from redis.exceptions import RedisError
from redis.retry import Retry

from resqd.config import read_secret, redis_url, settings
from resqd.errors import ConfigError, StoreError
from resqd.store.tls import TlsConnection

TIMEOUT = 5.0
_SENTINEL_TIMEOUT = 1.0
_NO_SUCH_DATABASE = ("DB index is out of range", "SELECT is not allowed in cluster mode")
# Options that switch newer behaviour off, for a redis-py that has it: RESP3, whose replies have other
# shapes, and looking its own version up on disk in each new process.
_PLAIN = {
    name: value
    for name, value in {"protocol": 2, "driver_info": None}.items()
    if name in inspect.signature(Redis).parameters
}


class WrongServer(StoreError):
    """The URL names a Cluster node, a Sentinel or a missing database, which no waiting will cure."""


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
        kind = WrongServer if any(sign in str(error) for sign in _NO_SUCH_DATABASE) else StoreError
        raise kind(f"cannot connect to {describe(redis)}: {error}") from None
    server = dict(zip(reply[::2], reply[1::2], strict=True))
    if server[b"mode"] == b"cluster":
        raise WrongServer(f"{describe(redis)} is a Redis Cluster node; Resque's keys need a single primary")
    if server[b"mode"] == b"sentinel":
        raise WrongServer(f"{describe(redis)} is a Sentinel; name it under [redis.sentinel] instead")
    if redis.sentinel and server[b"role"] != b"master":
        raise StoreError(f"{describe(redis)} is not yet a primary at {options['host']}:{options['port']}")
    return connection


def _options(redis: settings.Redis) -> dict[str, Any]:
    from_url: dict[str, Any] = parse_url(redis.url.partition("?")[0])  # type: ignore[no-untyped-call]
    options = _basics(TIMEOUT) | from_url | redis_url.options(redis.url) | _credentials(redis) | _PLAIN
    if redis.url.startswith("rediss://"):
        options["connection_class"] = TlsConnection
    if "path" in options:
        del options["socket_connect_timeout"]  # redis-py 4 has none for unix://.
        options.pop("socket_keepalive", None)
    return options


def _basics(timeout: float) -> dict[str, Any]:
    return {
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "retry": Retry(NoBackoff(), 0),
        "encoding_errors": "surrogateescape",
    }


def _credentials(given: settings.Credentials) -> dict[str, str]:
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
    options: dict[str, Any] = _basics(_SENTINEL_TIMEOUT) | _credentials(sentinel) | _PLAIN
    problems = []
    for host, port in sentinel.addresses:
        link: Any = (TlsConnection if tls else Connection)(host=host, port=port, **options)
        try:
            link.send_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", sentinel.master)
            if found := link.read_response():
                return found[0].decode(), int(found[1])
            problems.append(f"Sentinel {host}:{port} monitors no primary of that name")
        except RedisError as error:
            problems.append(f"Sentinel {host}:{port}: {error}")
        finally:
            link.disconnect()
    raise StoreError(f"cannot find Redis primary {sentinel.master!r}: " + "; ".join(problems))
