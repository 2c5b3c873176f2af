"""The project's graph, or a part of it, as plain nodes and edges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import LineagePoint, lineage
from dbt_bcp.lineage import views
from dbt_bcp.lineage.column_flow import ROWS, Direction, places_around
from dbt_bcp.lineage.views import GraphEdge, GraphLevel, GraphNode, GraphView
from dbt_bcp.project.project import Project, reach
from dbt_bcp.project.selection import select_tests
from dbt_bcp.project.suggestions import did_you_mean
from dbt_bcp.reports.graph_formats import GraphFormat, format_graph

__all__ = ["GraphEdge", "GraphFormat", "GraphNode", "GraphView", "format_graph", "graph_view"]


def graph_view(
    analysis: Analysis,
    level: GraphLevel = "model",
    *,
    select: Sequence[str] = (),
    exclude: Sequence[str] = (),
    around: str | None = None,
    direction: Direction = "both",
    depth: int | None = None,
    tests: bool = False,
    follow_rows: bool = False,
) -> GraphView:
    """The selected nodes, with their exposures, semantic models and metrics, and their `tests`.

    `around` narrows that to what lies within `depth` steps of a node, or of `NODE.COLUMN`. It also
    takes the `id` of a node or a column in an earlier view. With `follow_rows`, a column is
    followed on from each model whose rows it decides, and into exposures.
    """
    if level not in get_args(GraphLevel):
        raise BcpError(f"There is no level {level!r}. Choose model, column or axiom.")
    if direction not in get_args(Direction):
        raise BcpError(f"There is no direction {direction!r}. Choose upstream, downstream or both.")
    if depth is not None and depth < 0:
        raise BcpError(f"The depth is {depth}. Give 0 or more steps.")

    def work(graph: Graph) -> GraphView:
        project = graph.project
        chosen = _chosen(project, select, exclude, tests)
        start = None if around is None else _find(graph, around)
        if start and (start.column is not None or level == "column"):
            starts = views.places_of(graph, [start.node])
            if start.column is not None:
                starts = frozenset(lineage(graph).with_fields(start.node, start.column))
            near = places_around(graph, starts, direction, depth)
            near = frozenset(place for place in near if follow_rows or place.column != ROWS)
            if level == "column":
                return views.column_view(graph, {p for p in near if p.node in chosen})
            chosen &= {place.node for place in near}
        elif start:
            chosen &= views.resources_around(project, start.node, direction, depth)
        if level == "column":
            return views.column_view(graph, views.places_of(graph, chosen))
        if level == "model":
            return views.model_view(project, chosen)
        return views.axiom_view(graph, chosen)

    return analysis._run(work)


def _chosen(
    project: Project, select: Sequence[str], exclude: Sequence[str], tests: bool
) -> frozenset[str]:
    """The selection, with the exposures, semantic models and metrics that depend on it."""
    selected = select_tests(project, select, exclude)
    nodes = selected.intersection(project.nodes)
    readers = {*project.exposures, *project.semantic_models, *project.metrics}
    readers.update(project.unit_tests if tests else ())
    outside = reach(nodes, lambda uid: readers.intersection(project.dependents(uid)))
    return (selected if tests else nodes) | outside


def _find(graph: Graph, name: str) -> LineagePoint:
    """The node or column that `--around` names."""
    project = graph.project
    if any(resource.unique_id == name for resource in project.resources()):
        return LineagePoint(name)
    try:
        return LineagePoint(project.find_node(name).unique_id)
    except BcpError as error:
        label, _, column = name.partition("::") if "::" in name else name.rpartition(".")
        while "." in label and not project.has_node(label):  # a field: shop.stops.geo.lat
            label, _, struct = label.rpartition(".")
            column = f"{struct}.{column}"
        try:
            node = project.find_node(label)
        except BcpError:
            raise error from None
    known = [*lineage(graph).columns_and_fields[node.unique_id]]
    head, dot, fields = column.partition(".")
    normalize = graph.dialect.normalize
    for spelling in (column, normalize(column), normalize(head) + dot + fields.lower()):
        if spelling in (*known, "*"):
            return LineagePoint(node.unique_id, spelling)
    hint = did_you_mean(column, known)
    raise BcpError(f"No catalog, YAML or SQL names a column {column!r} of {node.label}.{hint}")
