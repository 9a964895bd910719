"""The Redis URL. Its options are read here, because each redis-py reads them differently."""

import os
import re
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from resqd.config import values

_FORM = (
    "expected redis://host:port/db, rediss://host:port/db or unix:///path, "
    "with no query options but db, credentials, socket_* and ssl_* "
    "(percent-encode a password, or use password_file)"
)
_LONGEST_SOCKET_PATH = 107


def checked(value: object) -> str:
    """The URL, unless it can never work. Errors repeat no value from it, since it may hold a password."""
    try:
        scheme, _, rest = values.text(value).partition("://")
        url = urlsplit(whole := f"{scheme.lower()}://{rest}")
        names = [name for name, _ in parse_qsl(url.query, strict_parsing=True)]
        # An unescaped # or ? in a password would end the URL early, and leave it pointing at localhost.
        are_options = all(name in _OPTIONS or re.fullmatch(r"ssl_\w+", name) for name in names)
        is_sound = "#" not in whole and are_options and _has_address(url)
    except ValueError:
        is_sound = False
    if not is_sound:
        raise ValueError(_FORM)
    options(whole)
    return whole


def options(url: str) -> dict[str, Any]:
    """The options after the question mark, each as a value of its own type."""
    found = {}
    for name, text in parse_qsl(urlsplit(url).query):
        if name not in _OPTIONS:
            known = ", ".join(option for option in _OPTIONS if option.startswith("ssl_"))
            raise ValueError(f"{name} is not supported; expected one of {known}")
        if name.startswith("ssl_") and not url.startswith("rediss://"):
            raise ValueError(f"{name} is set, so the URL must start with rediss://")
        if name in found:
            raise ValueError(f"{name} is given twice")
        try:
            found[name] = _OPTIONS[name](text)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return found


def _has_address(url: SplitResult) -> bool:
    if url.scheme == "unix":
        # With a slash too few, redis-py would drop the first folder as a host.
        path = os.fsencode(unquote(url.path))
        return url.hostname in (None, "localhost") and 0 < len(path) <= _LONGEST_SOCKET_PATH
    host = unquote(url.hostname or "").encode("idna")
    return (
        url.scheme in ("redis", "rediss")
        and url.port != 0
        and bool(re.fullmatch(rb"[\w.:%-]*", host))
        and bool(re.fullmatch(r"/?[0-9]*/?", url.path))  # redis-py would take a malformed number for 0.
    )


def _flag(text: str) -> bool:
    spellings = dict.fromkeys(["1", "t", "y", "yes", "on"], "true")
    spellings |= dict.fromkeys(["0", "f", "n", "no", "off"], "false")
    return values.choice("true", "false", **spellings)(text) == "true"


def _client_name(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("expected ASCII without spaces")
    return text


def _verifies(text: str) -> bool:
    """For a client, `optional` is the same as `required`."""
    word = text.lower().removeprefix("ssl.").removeprefix("cert_")
    numbers = {"0": "none", "1": "optional", "2": "required"}
    return values.choice("none", "optional", "required", **numbers)(word) != "none"


def _tls_version(text: str) -> int:
    """The number that the protocol, and `ssl.TLSVersion`, give a version."""
    numbers = {"1": "769", "1.0": "769", "1.1": "770", "1.2": "771", "1.3": "772"}
    word = re.sub(r".*tlsv", "", text.lower()).replace("_", ".")
    if (number := numbers.get(word, word)) not in numbers.values():
        raise ValueError("expected TLSv1_2 or TLSv1_3")
    return int(number)


def _verify_flags(text: str) -> int:
    import ssl  # Slow to import, and most URLs have no such option.

    try:
        return sum({ssl.VerifyFlags[name] for name in re.findall(r"\w+", text)})
    except KeyError:
        raise ValueError("expected names such as VERIFY_X509_STRICT") from None


def _ciphers(text: str) -> str:
    import ssl

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers(text)
    except ssl.SSLError:
        raise ValueError("expected a list of ciphers that OpenSSL knows") from None
    return text


def _certificates(text: str) -> str:
    import ssl

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, TypeError):
        raise ValueError("expected percent-encoded PEM certificates") from None
    return text


_OPTIONS: dict[str, values.Parser[Any]] = {
    "db": values.integer(0),
    "username": str,
    "password": str,
    "client_name": _client_name,
    "socket_timeout": values.span(0.001),
    "socket_connect_timeout": values.span(0.001),
    "socket_keepalive": _flag,
    "ssl_cert_reqs": _verifies,
    "ssl_check_hostname": _flag,
    "ssl_ca_certs": values.text,
    "ssl_ca_path": values.text,
    "ssl_ca_data": _certificates,
    "ssl_certfile": values.text,
    "ssl_keyfile": values.text,
    "ssl_password": str,
    "ssl_min_version": _tls_version,
    "ssl_ciphers": _ciphers,
    "ssl_include_verify_flags": _verify_flags,
    "ssl_exclude_verify_flags": _verify_flags,
}
