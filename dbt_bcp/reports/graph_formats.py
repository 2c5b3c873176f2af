"""A `GraphView` as JSON, GraphML, Mermaid or DOT. Names stay text in each."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import Literal

import msgspec

from dbt_bcp.lineage.views import GraphEdge, GraphNode, GraphView
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.mermaid import arrow, quoted

GraphFormat = Literal["json", "graphml", "mermaid", "dot"]

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PLAIN_EDGES = ("depends on", "value", "input", "scan", "result", "member")
_LONGEST = 200  # letters in a box


def format_graph(view: GraphView, format: GraphFormat) -> str:
    if format == "json":
        return json_report(msgspec.structs.asdict(view), utf8=True)
    return "\n".join({"graphml": _graphml, "mermaid": _mermaid, "dot": _dot}[format](view))


def _graphml(view: GraphView) -> Iterator[str]:
    import networkx

    def data(item: GraphNode | GraphEdge) -> dict[str, object]:
        return {
            key: _xml(value) if isinstance(value, str) else value
            for key, value in msgspec.structs.asdict(item).items()
            if value is not None and key not in ("id", "source", "target")
        }

    graph: networkx.MultiDiGraph[str] = networkx.MultiDiGraph(level=view.level)
    graph.add_nodes_from((_xml(node.id), data(node)) for node in view.nodes)
    for number, edge in enumerate(view.edges):
        graph.add_edge(_xml(edge.source), _xml(edge.target), f"e{number}", **data(edge))
    yield '<?xml version="1.0" encoding="utf-8"?>'
    yield from networkx.generate_graphml(graph, named_key_ids=True)


def _xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def _mermaid(view: GraphView) -> Iterator[str]:
    ids = _short_ids(view)
    yield "flowchart LR"
    for number, (title, nodes) in enumerate(_groups(view)):
        lines = [f"  {ids[node.id]}[{quoted(_caption(node))}]" for node in nodes]
        if title is not None:
            lines = [f"  subgraph g{number}[{quoted(title)}]", *(f"  {x}" for x in lines), "  end"]
        yield from lines
    for edge in view.edges:
        yield f"  {ids[edge.source]} {arrow(_edge_label(edge), edge.is_certain)} {ids[edge.target]}"


def _dot(view: GraphView) -> Iterator[str]:
    ids = _short_ids(view)
    yield from ("digraph dbt {", "  rankdir=LR;", "  node [shape=box];")
    for number, (title, nodes) in enumerate(_groups(view)):
        lines = [f"  {ids[node.id]} [label={_dot_text(_caption(node))}];" for node in nodes]
        if title is not None:
            head = f"  subgraph cluster_{number} {{ label={_dot_text(title)};"
            lines = [head, *(f"  {line}" for line in lines), "  }"]
        yield from lines
    for edge in view.edges:
        style = [f"label={_dot_text(label)}"] if (label := _edge_label(edge)) else []
        style += [] if edge.is_certain else ["style=dashed"]
        attributes = f" [{', '.join(style)}]" if style else ""
        yield f"  {ids[edge.source]} -> {ids[edge.target]}{attributes};"
    yield "}"


def _dot_text(text: str) -> str:
    """Graphviz reads both backslash escapes and HTML entities in a label."""
    line = re.sub(r"[\x00-\x1f]+", " ", text)
    return '"' + line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def _short_ids(view: GraphView) -> dict[str, str]:
    return {node.id: f"n{number}" for number, node in enumerate(view.nodes)}


def _groups(view: GraphView) -> Iterator[tuple[str | None, list[GraphNode]]]:
    """Each resource's columns or axioms, as a box with its name.

    The resource's own node is drawn in the box only if it has an edge.
    """
    groups: dict[str, list[GraphNode]] = {}
    for node in view.nodes:
        groups.setdefault(node.resource, []).append(node)
    linked = {end for edge in view.edges for end in (edge.source, edge.target)}
    for resource, (own, *parts) in groups.items():
        if parts:
            yield own.label, [own, *parts] if resource in linked else parts
        else:
            yield None, [own]


def _caption(node: GraphNode) -> str:
    is_operation = node.kind == node.label and node.id != node.resource and node.kind != "column"
    if not is_operation or node.detail in (None, node.label):
        return node.label
    return textwrap.shorten(f"{node.label}: {node.detail}", _LONGEST, placeholder=" …")


def _edge_label(edge: GraphEdge) -> str | None:
    return None if edge.kind in _PLAIN_EDGES else edge.kind
