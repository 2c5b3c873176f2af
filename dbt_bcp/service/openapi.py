"""OpenAPI schemas for msgspec structs."""

from __future__ import annotations

from typing import Any

import msgspec

from dbt_bcp.service.replies import ErrorReply

_JSON = "application/json"
_REFERENCE = "#/components/schemas/{name}"
_REFUSALS = {
    401: "The token is missing or wrong",
    403: "The host or the origin is refused, or the server is read-only",
    404: "There is no such thing",
    409: "The name is taken",
    413: "The request is too large",
    422: "The request, the project or the store cannot be used; `detail` says why",
}

_types: list[Any] = [ErrorReply]


def returns(kind: Any, media_type: str = _JSON) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`."""
    refusals: dict[int | str, dict[str, Any]] = {
        status: {"description": words, "content": _content(ErrorReply)}
        for status, words in _REFUSALS.items()
    }
    return {200: {"content": _content(kind, media_type)}, **refusals}


def takes(kind: Any, media_type: str = _JSON) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body."""
    return {"requestBody": {"required": True, "content": _content(kind, media_type)}}


def completed(document: dict[str, Any]) -> dict[str, Any]:
    """Fills in the schemas. They are made together, so that types of one name are told apart."""
    schemas, components = msgspec.json.schema_components(_types, ref_template=_REFERENCE)

    def filled(part: Any) -> Any:
        if isinstance(part, dict):
            if "x-type" in part:
                return schemas[part["x-type"]]
            return {key: filled(value) for key, value in part.items()}
        return part

    bearer = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        **filled(document),
        "components": {"schemas": components, "securitySchemes": bearer},
        "security": [{}, {"token": []}],
    }


def _content(kind: Any, media_type: str = _JSON) -> dict[str, Any]:
    if kind is str:
        return {media_type: {"schema": {"type": "string"}}}
    if kind not in _types:
        _types.append(kind)
    return {media_type: {"schema": {"x-type": _types.index(kind)}}}
