"""Access control. Every request passes here before it reaches a route."""

from __future__ import annotations

import ipaddress
import secrets
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from msgspec import Struct
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dbt_bcp.errors import BcpError
from dbt_bcp.service.replies import refusal

MAX_BODY_BYTES = 1 << 20

_READS = ("GET", "HEAD", "POST")  # a POST here only asks a question that is too long for a URL
_TOO_LARGE = f"The request is larger than {MAX_BODY_BYTES >> 20} MB. Send less."
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class Access(Struct, frozen=True, kw_only=True):
    """Who may use the server, and whether they may write. By default: this machine, no token."""

    names: frozenset[str] = frozenset()  # the host names that it answers to, besides `localhost`
    token: str | None = None
    read_only: bool = False

    def answers_to(self, name: str) -> bool:
        """Whether the Host header is one of ours, which stops DNS rebinding.

        Any web page can point a domain of its own at this server, but not an IP address.
        """
        return _is_loopback(name) or name in self.names or bool(self.token and _address(name))


def access_for(
    host: str, names: Iterable[str] = (), token: str | None = None, read_only: bool = False
) -> Access:
    """A server that others can reach gets a token, if it was given none."""
    if token and not (token.isascii() and token.isprintable() and " " not in token):
        raise BcpError("A token must be printable ASCII, without spaces. Choose another.")
    known = {_host_name(name) or name for name in names}
    if not _is_loopback(host):
        known |= {host.lower(), socket.gethostname().lower()}
    token = token or (secrets.token_urlsafe(24) if known else None)
    return Access(names=frozenset(known), token=token, read_only=read_only)


class Guard:
    """The middleware that refuses what `Access` does not allow."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_page = scope["path"] == "/" or scope["path"].startswith("/static/")
        received = 0

        async def bounded() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"cache-control": "no-cache" if is_page else "no-store"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        objection = self._objection(scope["method"], Headers(scope=scope), is_page)
        await (refusal(*objection) if objection else self._app)(scope, bounded, with_headers)
        return None

    def _objection(self, method: str, headers: Headers, is_page: bool) -> tuple[int, str] | None:
        access, host = self._access, headers.get("host", "").lower()
        if not access.answers_to(_host_name(host) or ""):
            return 403, "This server does not answer to that host name. Pass it as --allow-host."
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return 403, "Requests from other sites are refused."
        if not is_page:  # the page holds nothing of the project, and any site may link to it
            if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
                return 403, "Requests from other sites are refused."
            scheme, _, token = headers.get("authorization", "").partition(" ")
            given = token.encode() if scheme.lower() == "bearer" else b""
            if access.token and not secrets.compare_digest(given, access.token.encode()):
                return 401, "This server needs its token, as `Authorization: Bearer TOKEN`."
        if access.read_only and method not in _READS:
            return 403, "This server is read-only, so it saves nothing."
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length[:20]) > MAX_BODY_BYTES:
            return 413, _TOO_LARGE
        return None


def _host_name(authority: str) -> str | None:
    try:
        parts = urlsplit(f"//{authority}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == authority and "@" not in authority else None


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"
