"""The application: the routes, the page, and the guard around them."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from starlette.types import Receive, Scope, Send

from dbt_bcp.errors import BcpError
from dbt_bcp.phrases import for_the_page
from dbt_bcp.service.context import Service, found
from dbt_bcp.service.guard import Guard
from dbt_bcp.service.openapi import completed
from dbt_bcp.service.replies import refusal
from dbt_bcp.service.routes import checks, graph, health, project, rules, scenarios, simulation
from dbt_bcp.version import VERSION

_STATIC = Path(__file__).with_name("static")
# Not `mimetypes`: on Windows that asks the registry, where JavaScript is often plain text.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class _App(FastAPI):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A request that waits its turn at the graph keeps its thread. With a fixed number of them,
        # enough such requests would leave none for the others.
        current_default_thread_limiter().total_tokens = math.inf
        with for_the_page():
            await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        return completed(super().openapi())


def create_app(service: Service) -> FastAPI:
    app = _App(
        title="dbt-bcp",
        version=VERSION,
        docs_url=None,  # those pages load their scripts from the network
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"auto_configure": False},  # whatever the environment says
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(Guard, access=service.access)
    for topic in (project, graph, rules, simulation, scenarios, health, checks):
        app.include_router(topic.router, prefix="/api", default_response_class=Response)
    # A request chooses among these names, and never gives a path.
    files = {
        path.relative_to(_STATIC).as_posix(): path
        for path in _STATIC.rglob("*")
        if path.suffix in _MEDIA_TYPES
    }

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html", media_type="text/html")

    @app.get("/static/{name:path}", include_in_schema=False)
    async def static(name: str) -> Response:
        path = found(files.get(name), "such file")
        return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])

    @app.exception_handler(BcpError)
    async def bad_input(request: Request, error: BcpError) -> Response:
        return refusal(422, str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_parameter(request: Request, error: RequestValidationError) -> Response:
        return refusal(422, " ".join(f"{e['loc'][-1]}: {e['msg']}." for e in error.errors()))

    return app
