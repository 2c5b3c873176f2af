"""Answers as JSON. The API's data are msgspec structs, which FastAPI does not know by itself."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Annotated, TypeVar

import msgspec
from fastapi import Depends, Query, Response
from msgspec import Struct

from dbt_bcp.store.records import Page

T = TypeVar("T")


class ErrorReply(Struct, frozen=True):
    """The body of a 4xx reply."""

    detail: str


def reply(data: object, status: int = 200) -> Response:
    try:
        body = msgspec.json.encode(data)
    except UnicodeEncodeError:  # half a surrogate pair, which only an escape can carry
        body = json.dumps(msgspec.to_builtins(data)).encode()
    return Response(body, status, media_type="application/json")


def refusal(status: int, detail: str) -> Response:
    response = reply(ErrorReply(detail), status)
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


class PageRequest(Struct, frozen=True):
    """The part of a list that a request asks for."""

    limit: int
    offset: int

    def of(self, items: Sequence[T]) -> Page[T]:
        return Page(tuple(items[self.offset : self.offset + self.limit]), len(items), self.offset)


async def _window(
    limit: Annotated[int, Query(ge=0, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> PageRequest:
    return PageRequest(limit, offset)


Paging = Annotated[PageRequest, Depends(_window)]
