"""TLS connections that take the same `ssl_*` options on every redis-py."""

import socket
import ssl
from typing import Any

from redis.connection import Connection


class TlsConnection(Connection):
    def __init__(self, **options: Any) -> None:
        tls = {name: options.pop(name) for name in list(options) if name.startswith("ssl_")}
        self._tls_context = _context(tls)
        super().__init__(**options)  # type: ignore[no-untyped-call]

    def _connect(self) -> ssl.SSLSocket:
        plain: socket.socket = super()._connect()  # type: ignore[no-untyped-call]
        with plain:  # Wrapping detaches it, so this closes it only after a failure.
            return self._tls_context.wrap_socket(plain, server_hostname=self.host)


def _context(options: dict[str, Any]) -> ssl.SSLContext:
    get = options.get
    for file in filter(None, map(get, ["ssl_ca_certs", "ssl_certfile", "ssl_keyfile"])):
        open(file).close()  # The TLS library's error would not name it.
    context = ssl.create_default_context()
    verifies = get("ssl_cert_reqs", True)
    context.check_hostname = verifies and get("ssl_check_hostname", True)
    context.verify_mode = ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE
    context.verify_flags |= get("ssl_include_verify_flags", 0)
    context.verify_flags &= ~get("ssl_exclude_verify_flags", 0)
    if any(authorities := [get("ssl_ca_certs"), get("ssl_ca_path"), get("ssl_ca_data")]):
        context.load_verify_locations(*authorities)
    if certificate := get("ssl_certfile"):
        # Without a password, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(certificate, get("ssl_keyfile"), get("ssl_password", ""))
    if version := get("ssl_min_version"):
        context.minimum_version = ssl.TLSVersion(version)
    if ciphers := get("ssl_ciphers"):
        context.set_ciphers(ciphers)
    return context
