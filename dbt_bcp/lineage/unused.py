"""The source columns that no model names, and how far that can be trusted."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import Lineage, LineagePoint, lineage
from dbt_bcp.graph.schema import ANY
from dbt_bcp.project.project import Project

Usage = Literal["unused", "tested", "exposed", "possible"]


class UnnamedColumn(Struct, frozen=True, kw_only=True):
    """A source column that no model names. Only `unused` says that nothing needs it.

    `exposed`: stars carry it into a model that is there to be read from outside.
    `possible`: something that is not understood may read it. `tested`: only tests read it.
    """

    unique_id: str
    label: str
    column: str
    verdict: Usage
    because: tuple[str, ...]  # labels; for `unused`, the models that stars carry it into


def unnamed_columns(graph: Graph, places: Iterable[LineagePoint]) -> tuple[UnnamedColumn, ...]:
    found = (_usage(graph.project, lineage(graph), place) for place in places)
    return tuple(column for column in found if column)


def in_same_table(project: Project, place: LineagePoint) -> list[LineagePoint]:
    """A seed that is read as a source is one table under two names."""
    return [
        place._replace(node=uid) for uid in (place.node, *readers_in(project).twins(place.node))
    ]


def _usage(project: Project, links: Lineage, start: LineagePoint) -> UnnamedColumn | None:
    """Follow a column through the stars that carry it. None if a model or a config needs it."""
    carriers: set[str] = set()
    reasons: dict[Usage, set[str]] = {"exposed": set(), "possible": set(), "tested": set()}
    pending = [(place, True) for place in in_same_table(project, start)]
    seen = set(pending)
    while pending:
        place, arrived = pending.pop()
        if _is_exposed(project, place.node):
            reasons["exposed" if arrived else "possible"].add(place.node)
        reasons["possible"].update(links.stray_readers(place))
        for link in links.links_from.get(place, ()):
            target, is_certain = link.target, arrived and link.is_certain
            if target.column is not None:
                carriers.add(target.node)
                # Behind an opaque model every column is possible; it alone is named.
                if not is_certain and link.source.column == ANY:
                    reasons["possible"].add(target.node)
                elif (target, is_certain) not in seen:
                    seen.add((target, is_certain))
                    pending.append((target, is_certain))
            elif not is_certain:
                reasons["possible"].add(target.node)
            elif link.kind == "test":
                reasons["tested"].add(target.node)
            else:
                return None
    unused: tuple[Usage, set[str]] = "unused", carriers - {start.node}
    verdict, because = next((reason for reason in reasons.items() if reason[1]), unused)
    return UnnamedColumn(
        unique_id=start.node,
        label=project.nodes[start.node].label,
        column=start.column or "",
        verdict=verdict,
        because=tuple(sorted(_label(project, uid) for uid in because)),
    )


def _is_exposed(project: Project, uid: str) -> bool:
    node = project.nodes[uid]
    if any(reader in project.exposures for reader in project.dependents(uid)):
        return True
    if node.is_raw or node.materialized == "ephemeral":
        return False
    # A table is stored to be queried. Only a view that other models read is taken for a step.
    is_step = node.materialized == "view" and any(child != uid for child in project.children(uid))
    return not is_step or node.config.get("access") == "public"


def _label(project: Project, uid: str) -> str:
    return uid if uid in project.semantic_models else project.label(uid)
