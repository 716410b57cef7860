"""Who may look, and what a browser may do with the answers."""

import hmac
import ipaddress
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field

from aiohttp import web

from streams.errors import UsageError
from streams.kafka.credentials import secret_from

TOKEN_VARIABLE = "SLUICE_CONSOLE_TOKEN"
_MIN_TOKEN_LENGTH = 16

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    token: str | None = field(repr=False)
    behind_proxy: bool

    @classmethod
    def of(cls, environment: Mapping[str, str], behind_proxy: bool) -> "Access":
        token = secret_from(environment, TOKEN_VARIABLE) or None
        if token and not (len(token) >= _MIN_TOKEN_LENGTH and all("!" <= c <= "~" for c in token)):
            raise UsageError(
                f"{TOKEN_VARIABLE} must be {_MIN_TOKEN_LENGTH} or more ASCII characters without "
                "spaces; `openssl rand -hex 24` makes one"
            )
        return cls(token, behind_proxy)

    @property
    def trusts_loopback(self) -> bool:
        return self.token is None and not self.behind_proxy

    def require_guard_for(self, listener: socket.socket) -> None:
        host = listener.getsockname()[0]
        if self.trusts_loopback and not _is_loopback(host):
            raise UsageError(
                f"{host} is beyond loopback; set {TOKEN_VARIABLE} or {TOKEN_VARIABLE}_FILE, "
                "or pass --behind-proxy if only an authenticating proxy can reach it"
            )

    def allows_host(self, request: web.Request) -> bool:
        """Any web site can point a name of its own at 127.0.0.1, and then read what is there."""
        host = request.host.lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        return not self.trusts_loopback or name == "localhost" or _is_loopback(name)

    def allows_reading(self, request: web.Request) -> bool:
        if self.token is None:
            return True
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer" and given.isascii()
        return is_bearer and hmac.compare_digest(given, self.token)


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
