"""What goes into the store and comes out of it, besides the types in `check_results.py`."""

from __future__ import annotations

from datetime import datetime
from typing import Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


class Page(Struct, Generic[T], frozen=True):
    """A slice of a longer list, which has `total` items."""

    items: tuple[T, ...]
    total: int  # on all pages
    offset: int = 0


class StoredNode(Struct, frozen=True, kw_only=True):
    """A source, seed, model or snapshot of a stored analysis."""

    unique_id: str
    label: str
    resource_type: str


class StoredEdge(Struct, frozen=True, kw_only=True):
    """That one node depends on another, by their unique_ids."""

    parent: str
    child: str


class StoredRule(Struct, frozen=True, kw_only=True):
    """A derived rule, in words and as the SQL that finds its violations."""

    name: str
    node: str
    rule: str
    severity: str
    strength: str
    origins: tuple[str, ...]
    sql: str


class StoredStatus(Struct, frozen=True, kw_only=True):
    """What propagation made of one of the project's own tests."""

    unique_id: str
    name: str
    status: str
    reason: str


class StoredAnalysis(Struct, frozen=True, kw_only=True):
    """A project's graph, and what propagation made of its tests. Equal ones are stored once."""

    project: str
    nodes: tuple[StoredNode, ...] = ()
    edges: tuple[StoredEdge, ...] = ()
    rules: tuple[StoredRule, ...] = ()
    statuses: tuple[StoredStatus, ...] = ()


class StoredScenario(Struct, frozen=True, kw_only=True):
    """A saved scenario: its name, and the text of its file."""

    name: str
    document: str  # kept as it was given
    saved_at: datetime
