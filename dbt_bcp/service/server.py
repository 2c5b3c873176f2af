"""Listening for requests."""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Callable
from urllib.parse import quote

import uvicorn

from dbt_bcp.errors import BcpError
from dbt_bcp.service.app import create_app
from dbt_bcp.service.context import Service

# While another thread computes, a request waits this long after each of its many system calls.
_SWITCH_SECONDS = 0.0005


def serve(service: Service, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Runs until it is interrupted. `announce` gets the page's address once it can be opened."""
    config = uvicorn.Config(
        create_app(service),
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=3,
    )
    sys.setswitchinterval(_SWITCH_SECONDS)
    with _listener(host, port) as listener:
        announce(page_address(host, listener.getsockname()[1], service.access.token))
        uvicorn.Server(config).run([listener])


def page_address(host: str, port: int, token: str | None) -> str:
    """The token goes in the fragment, which a browser never sends."""
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
    name = f"[{name}]" if ":" in name else name
    return f"http://{name}:{port}/" + (f"#token={quote(token, safe='')}" if token else "")


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else str(error).rstrip(".")
        raise BcpError(
            f"Cannot listen on {host}, port {port}: {cause}. Pass another --host or --port."
        ) from None
    # Connections inherit this. Without it, each answer on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
