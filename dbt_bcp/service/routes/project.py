"""What is being served, and looking up its parts."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from msgspec import Struct

from dbt_bcp.api import browse
from dbt_bcp.service.context import Current, Served, found
from dbt_bcp.service.live import Snapshot
from dbt_bcp.service.openapi import returns
from dbt_bcp.service.replies import Paging, reply
from dbt_bcp.store.records import Page
from dbt_bcp.version import VERSION

router = APIRouter(tags=["project"])

_KINDS = {"columns": ("column",), "tables": ("source", "seed", "model", "snapshot")}


class State(Struct, frozen=True, kw_only=True):
    """The served project, when it was loaded, and why newer files could not be."""

    project: browse.Summary
    loaded_at: datetime
    problem: str | None
    read_only: bool
    version: str


@router.get("/project", responses=returns(State))
def get_project(service: Served, current: Current) -> Response:
    """`loaded_at` changes with each new analysis. `problem` says why newer files cannot be read."""
    state = State(
        project=current.once(browse.summary),
        loaded_at=current.loaded_at,
        problem=service.project.problem,
        read_only=service.access.read_only,
        version=VERSION,
    )
    return reply(state)


@router.get("/search", responses=returns(Page[browse.Match]))
def search(
    current: Current,
    window: Paging,
    q: Annotated[str, Query(max_length=500)] = "",
    kinds: Literal["all", "columns", "tables"] = "all",
) -> Response:
    """The resources and columns that have all these words in their names."""
    matches = _directory(current, has_columns=kinds != "tables").search(q)
    return reply(window.of([m for m in matches if kinds == "all" or m.kind in _KINDS[kinds]]))


@router.get("/nodes/{unique_id:path}", responses=returns(browse.Details))
def get_node(current: Current, unique_id: str) -> Response:
    """One resource, with its columns and its compiled SQL."""
    directory = _directory(current, has_columns=browse.is_table(current.analysis, unique_id))
    return reply(found(directory.details(unique_id), f"node {unique_id!r}"))


def _directory(current: Snapshot, *, has_columns: bool) -> browse.Directory:
    return current.once(browse.directory if has_columns else browse.directory_without_columns)
