"""Following columns through the project: by their values, and on from the rows that they decide.

    select id from orders where total > 0

`total` is in no column of this model. But it decides the model's rows, and so those of each reader.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Literal

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import ROW_KINDS, LineagePoint, Link, lineage

if TYPE_CHECKING:
    import networkx

Direction = Literal["upstream", "downstream", "both"]

ROWS = ""  # in the place of a column's name


def rows_of(resource: str) -> LineagePoint:
    return LineagePoint(resource, ROWS)


def ends_flow(kind: str) -> bool:
    """Whether a link of this kind only says that a resource names the column."""
    return kind not in (*ROW_KINDS, "value", "window", "member", "rows", "exposure")


@cached_on_argument
def shown_links(graph: Graph) -> list[Link]:
    found = lineage(graph)
    return [link for link in found.links if not found.is_implied(link)]


@cached_on_argument
def row_links(graph: Graph) -> list[Link]:
    """From each node's rows to its readers', and from its columns to any exposure of it."""
    project, columns = graph.project, lineage(graph).columns_and_fields
    links = []
    for resource in project.resources():
        uid, is_node = resource.unique_id, resource.unique_id in project.nodes
        axioms = graph.relation(uid).axioms if is_node else ()
        scanned = [a.relation.id for a in axioms if isinstance(a, Scan) and a.relation.is_node]
        for parent in dict.fromkeys((*resource.depends_on, *scanned)):
            if parent != uid:
                is_certain = parent in scanned or not is_node
                links.append(Link(rows_of(parent), rows_of(uid), "rows", is_certain))
            for name in columns.get(parent, ()) if uid in project.exposures else ():
                links.append(Link(LineagePoint(parent, name), rows_of(uid), "exposure", False))
    return links


def places_around(
    graph: Graph, starts: Collection[LineagePoint], direction: Direction, depth: int | None
) -> frozenset[LineagePoint]:
    """What flows to the starts or from them, with the `rows_of` what they decide."""
    import networkx

    whole = _link_graph(graph)

    def within(side: networkx.DiGraph[LineagePoint], origins: set[LineagePoint]) -> None:
        if linked := {origin for origin in origins if origin in whole}:
            found.update(networkx.multi_source_dijkstra_path_length(side, linked, depth))

    found = set(starts)
    if direction != "downstream":
        within(whole.reverse(copy=False), set(starts))
    if direction != "upstream":
        own = (rows_of(start.node) for start in starts if start.column is None)
        decided = {rows for rows in own if rows in whole and found.intersection(whole.pred[rows])}
        within(whole, {*starts, *decided})
    return frozenset(found)


@cached_on_argument
def _link_graph(graph: Graph) -> networkx.DiGraph[LineagePoint]:
    import networkx

    whole: networkx.DiGraph[LineagePoint] = networkx.DiGraph()
    for source, target, kind, _ in (*shown_links(graph), *row_links(graph)):
        whole.add_edge(source, target, weight=int(kind != "member"))  # `*` is no step of its own
        if kind in ROW_KINDS:
            whole.add_edge(source, rows_of(target.node), weight=1)
    return whole
