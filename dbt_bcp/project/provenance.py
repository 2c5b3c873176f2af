"""Which parts of compiled SQL belong to one environment, or to a `var()`."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project


class Span(Struct, frozen=True):
    """A half-open range of `compiled_code`. An empty one marks SQL that another run would add."""

    start: int
    end: int
    kind: Literal["environment", "variable"]
    label: str  # what it depends on: `run_started_at`, `target.name`, or a var's name
    jinja: str | None = None  # a tag that gives the same text in a test of the root project


class Provenance(Struct, frozen=True):
    spans: tuple[Span, ...] = ()
    introspects: bool = False  # the SQL depends on the columns or tables that the warehouse had
    variables: tuple[str, ...] = ()  # vars that shaped the SQL in a way that cannot be kept


def provenance(resource: Node | DataTest, project: Project) -> Provenance:
    return Provenance()
