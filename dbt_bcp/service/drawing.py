"""A graph view as cards and wires. Their text is monospaced, so their sizes are known here."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar
from unicodedata import east_asian_width

import networkx
from msgspec import Struct, structs

from dbt_bcp.api.graph import GraphEdge, GraphNode, GraphView
from dbt_bcp.lineage.column_flow import ends_flow
from dbt_bcp.service.layout import Point, Port, Size, layout

# In pixels, and as in static/graph/cards.js.
_LETTER, _SMALL_LETTER = 7.9, 6.7
_PADDING, _HEAD, _ROW, _LINE, _FOOT = 26, 46, 20, 15, 6
_LONGEST = 34  # letters on a line


class CardRow(Struct, frozen=True, kw_only=True):
    """One line of a card, such as a column with its type."""

    id: str
    name: str
    text: str  # the name, cut to fit
    type: str
    y: int  # of its middle, from the top of its card
    hidden_inputs: int = 0  # as of a card
    hidden_outputs: int = 0


class Card(Struct, frozen=True, kw_only=True):
    """The box that stands for one node of the graph, with its place and size in pixels."""

    node: GraphNode
    title: tuple[str, ...]  # the label, in lines
    caption: tuple[str, ...]
    rows: tuple[CardRow, ...]  # its columns
    width: int
    height: int
    x: int = 0
    y: int = 0
    hidden_inputs: int = 0  # neighbours that are not drawn
    hidden_outputs: int = 0


class Wire(Struct, frozen=True):
    """The line that stands for one edge, as the points that it passes."""

    edge: GraphEdge
    points: list[Point]
    is_last: bool = False  # its target only names the column, so nothing flows on from there


class Drawing(Struct, frozen=True, kw_only=True):
    """A laid-out graph, which the browser turns into SVG."""

    cards: tuple[Card, ...]
    wires: tuple[Wire, ...]
    width: int
    height: int
    omitted: int = 0  # nodes that were asked for, and left out to keep it legible
    inner_edges: tuple[GraphEdge, ...] = ()  # within one card, and so without a wire


_Part = TypeVar("_Part", Card, CardRow)


def part(view: GraphView, ids: Collection[str]) -> GraphView:
    nodes = tuple(node for node in view.nodes if node.id in ids)
    edges = tuple(edge for edge in view.edges if edge.source in ids and edge.target in ids)
    return GraphView(view.level, nodes, edges)


def nearest(view: GraphView, starts: Collection[str], limit: int) -> GraphView:
    """About `limit` nodes: those fewest steps from the starts, which are nodes or resources."""
    if len(view.nodes) <= limit:
        return view
    graph: networkx.Graph[str] = networkx.Graph()
    graph.add_nodes_from(node.id for node in view.nodes)
    graph.add_edges_from((edge.source, edge.target) for edge in view.edges)
    first = [node.id for node in view.nodes if node.id in starts or node.resource in starts]
    layers = networkx.bfs_layers(graph, first) if first else []
    steps = {node: step for step, layer in enumerate(layers) for node in layer}
    kept = sorted(view.nodes, key=lambda node: steps.get(node.id, len(steps)))[:limit]
    return part(view, {name for node in kept for name in (node.id, node.resource)})


def draw(view: GraphView, whole: GraphView | None = None, caption_room: int = 0) -> Drawing:
    """With the `whole` that the view is a part of, cards say how many neighbours are not drawn."""
    view = _without_scans(view)
    columns = defaultdict(list)
    for node in view.nodes:
        if node.kind == "column":
            columns[node.resource].append(node)
    nodes = [node for node in view.nodes if node.kind != "column"]
    cards = {node.id: _card(node, columns[node.id], caption_room) for node in nodes}
    ports = {row.id: Port(name, row.y) for name, card in cards.items() for row in card.rows}
    for name, card in cards.items():
        ports[name] = Port(name, (_HEAD if card.rows else card.height) // 2)
    edges = [edge for edge in view.edges if ports[edge.source].box != ports[edge.target].box]
    placed = layout(
        {name: Size(card.width, card.height) for name, card in cards.items()},
        [(ports[edge.source], ports[edge.target]) for edge in edges],
    )
    onward = _without_scans(whole).edges if whole else ()
    beyond = {(e.source, e.target) for e in onward if (e.source in ports) != (e.target in ports)}
    outputs, inputs = Counter(source for source, _ in beyond), Counter(end for _, end in beyond)

    def counted(part: _Part, name: str) -> _Part:
        return structs.replace(part, hidden_inputs=inputs[name], hidden_outputs=outputs[name])

    def final(card: Card, x: int, y: int) -> Card:
        rows = tuple(counted(row, row.id) for row in card.rows)
        return structs.replace(counted(card, card.node.id), x=x, y=y, rows=rows)

    corners = sorted(placed.corners.items(), key=lambda entry: entry[1])
    ends = (view.level == "column" and ends_flow(edge.kind) for edge in edges)
    return Drawing(
        cards=tuple(final(cards[str(name)], x, y) for name, (x, y) in corners),
        wires=tuple(map(Wire, edges, placed.routes, ends)),
        inner_edges=tuple(e for e in view.edges if ports[e.source].box == ports[e.target].box),
        width=placed.size.width,
        height=placed.size.height,
    )


def _without_scans(view: GraphView) -> GraphView:
    """Leave out the scan axioms: a wire straight from the scanned relation says the same."""
    scanned: Mapping[str, str] = {e.target: e.source for e in view.edges if e.kind == "scan"}
    edges = (
        structs.replace(edge, source=scanned.get(edge.source, edge.source))
        for edge in view.edges
        if edge.target not in scanned
    )
    nodes = (node for node in view.nodes if node.id not in scanned)
    return GraphView(view.level, tuple(nodes), tuple(edges))


def _card(node: GraphNode, columns: Sequence[GraphNode], caption_room: int) -> Card:
    title = _title(node.label)
    if node.kind == node.label and node.id != node.resource:  # an operation
        caption = _sql_lines("" if node.detail == node.label else node.detail or "")
    else:
        words = dict.fromkeys((node.kind.replace("_", " "), node.detail))  # a seed is built as one
        caption = [" · ".join(filter(None, words))]
    head = _HEAD + _LINE * (len(title) + len(caption) - 2)
    rows = tuple(
        CardRow(
            id=column.id,
            name=column.label,
            text="* (any column)" if column.label == "*" else _cut(column.label, _LONGEST),
            type=_cut(column.detail or "", 12),
            y=head + index * _ROW + _ROW // 2,
        )
        for index, column in enumerate(columns)
    )
    small = [*caption, *(f"{row.text}  {row.type}" for row in rows), " " * caption_room]
    width = max(max(map(_length, title)) * _LETTER, max(map(_length, small)) * _SMALL_LETTER)
    return Card(
        node=node,
        title=title,
        caption=tuple(caption),
        rows=rows,
        width=round(width) + _PADDING,
        height=head + (len(rows) * _ROW + _FOOT if rows else 0),
    )


def _sql_lines(sql: str) -> list[str]:
    """A word that is longer than a line starts one of its own."""
    width = _LONGEST + 6
    words = (word[at : at + width] for word in sql.split() for at in range(0, len(word), width))
    return textwrap.wrap(" ".join(words), width, max_lines=6, placeholder=" …")


def _title(label: str) -> tuple[str, ...]:
    """A long name takes two lines, and breaks between its words."""
    if len(label) <= _LONGEST - 8:
        return (label,)
    pairs = enumerate(pairwise(label[: _LONGEST + 1]), 1)
    ends = [end for end, (last, following) in pairs if last in "_. " and following != "_"]
    end = min(ends, key=lambda end: abs(end - len(label) / 2), default=_LONGEST)
    return tuple(filter(None, (label[:end], _cut(label[end:], _LONGEST))))


def _cut(text: str, most: int) -> str:
    """Shorten a text in its middle, since names tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def _length(text: str) -> int:
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)
