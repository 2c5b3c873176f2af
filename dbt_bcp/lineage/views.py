"""The graph as plain nodes and edges, at the level of models, columns or axioms."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Literal

from msgspec import Struct

from dbt_bcp.graph import axioms
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import LineagePoint, lineage
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.terms import Subquery, Term, Unknown, walk
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.lineage.axiom_sql import written
from dbt_bcp.lineage.column_flow import ROWS, Direction, row_links, shown_links
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project, reach

GraphLevel = Literal["model", "column", "axiom"]


class GraphNode(Struct, frozen=True):
    """A dbt resource, a column, a CTE or an operation, as a box to draw."""

    id: str
    kind: str  # dbt's resource type, `column`, `cte`, `external`, or an operation: `left join`
    label: str
    resource: str  # unique_id of the dbt resource that it is, or is part of
    detail: str | None = None  # a materialization, a column's type, or an operation's SQL


class GraphEdge(Struct, frozen=True):
    """Points the way that data flows."""

    source: str
    target: str
    kind: str
    is_certain: bool = True
    port: int | None = None  # which of an axiom's inputs it is


class GraphView(Struct, frozen=True):
    """A part of the graph at one level. Every edge has both its ends among the nodes."""

    level: GraphLevel
    nodes: tuple[GraphNode, ...]
    edges: tuple[GraphEdge, ...]


def model_view(project: Project, chosen: Collection[str]) -> GraphView:
    """dbt's own graph, which needs no SQL parsed."""
    resources = [r for r in project.resources() if r.unique_id in chosen]
    edges = [
        GraphEdge(parent, resource.unique_id, "depends on")
        for resource in resources
        for parent in dict.fromkeys(resource.depends_on)
        if parent != resource.unique_id
    ]
    return _view("model", _resource_nodes(project, chosen), edges)


def column_view(graph: Graph, places: Collection[LineagePoint]) -> GraphView:
    """The `rows_of` a resource, where they are among the places, are drawn as the resource."""
    every = chain(shown_links(graph), row_links(graph))
    links = [link for link in every if link.source in places and link.target in places]
    read = {link.source for link in links if link.kind != "member"}
    columns = [
        _column_node(graph, LineagePoint(uid, name))
        for uid, names in lineage(graph).columns_and_fields.items()
        for name in (*names, ANY)
        if LineagePoint(uid, name) in (read if name == ANY else places)
    ]
    nodes = [*_resource_nodes(graph.project, {place.node for place in places}), *columns]
    edges = [GraphEdge(_id(k.source), _id(k.target), k.kind, k.is_certain) for k in links]
    return _view("column", nodes, edges)


def axiom_view(graph: Graph, chosen: Collection[str]) -> GraphView:
    """The operations of the chosen nodes, and the relations that they scan."""
    nodes: list[GraphNode] = []
    edges: list[GraphEdge] = []
    with_sql = {*graph.project.nodes, *graph.project.tests}
    for uid in sorted(with_sql.intersection(chosen)):
        root, operations = written(graph, uid)
        if root:
            edges.append(GraphEdge(root.id, uid, "result"))
        for each in operations:
            axiom, ports = each.axiom, enumerate(each.inputs)
            nodes.append(GraphNode(axiom.id, each.operation, each.operation, uid, each.sql))
            edges += (GraphEdge(port.id, axiom.id, "input", port=n) for n, port in ports)
            edges += (GraphEdge(plan.id, axiom.id, "subquery") for plan in _plans(terms_of(axiom)))
            if isinstance(axiom, axioms.Scan):
                read = axiom.relation
                edges.append(GraphEdge(read.id, axiom.id, "scan"))
                if read.kind == "external":
                    nodes.append(GraphNode(read.id, read.kind, read.name, read.id))
                elif read.is_inline and read.root:
                    nodes.append(GraphNode(read.id, read.kind, read.name, uid))
                    edges.append(GraphEdge(read.root.id, read.id, "result"))
    shown = with_sql & {*chosen, *(edge.source for edge in edges)}
    return _view("axiom", [*_resource_nodes(graph.project, shown), *nodes], edges)


def places_of(graph: Graph, resources: Iterable[str]) -> frozenset[LineagePoint]:
    columns = lineage(graph).columns_and_fields
    return frozenset(
        LineagePoint(uid, name) for uid in resources for name in (None, ANY, *columns.get(uid, ()))
    )


def resources_around(
    project: Project, start: str, direction: Direction, depth: int | None
) -> frozenset[str]:
    parents = {resource.unique_id: resource.depends_on for resource in project.resources()}
    steps = {"upstream": lambda uid: parents.get(uid, ()), "downstream": project.dependents}
    sides = (step for name, step in steps.items() if direction in (name, "both"))
    return frozenset({start}).union(*(reach([start], step, depth) for step in sides))


def _view(level: GraphLevel, nodes: Iterable[GraphNode], edges: Iterable[GraphEdge]) -> GraphView:
    by_id = {node.id: node for node in nodes}
    inside = (edge for edge in edges if edge.source in by_id and edge.target in by_id)
    return GraphView(level, tuple(by_id.values()), tuple(dict.fromkeys(inside)))


def _resource_nodes(project: Project, chosen: Collection[str]) -> Iterator[GraphNode]:
    for resource in project.resources():
        if (uid := resource.unique_id) not in chosen:
            continue
        if isinstance(resource, Node):
            yield GraphNode(uid, resource.resource_type, resource.label, uid, resource.materialized)
        else:
            yield GraphNode(uid, uid.partition(".")[0], resource.name, uid)


def _id(place: LineagePoint) -> str:
    return place.node if place.column in (None, ROWS) else f"{place.node}::{place.column}"


def _column_node(graph: Graph, place: LineagePoint) -> GraphNode:
    name = place.column or ANY
    known = graph.relation(place.node).schema.known(name)
    kind = type_of(known[0]) if known else None
    return GraphNode(_id(place), "column", name, place.node, kind.name.lower() if kind else None)


def _plans(terms: Iterable[Term]) -> Iterator[axioms.Axiom]:
    for part in (part for term in terms for part in walk(term)):
        if isinstance(part, (Subquery, Unknown)) and part.plan is not None:
            yield part.plan
