"""The graph, as data and as a drawing."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Response
from msgspec import Struct, structs

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.browse import analysis_for, summary
from dbt_bcp.api.graph import GraphEdge, GraphNode, GraphView, graph_view
from dbt_bcp.errors import BcpError
from dbt_bcp.lineage.column_flow import Direction
from dbt_bcp.lineage.views import GraphLevel
from dbt_bcp.project.config.decoding import typed
from dbt_bcp.service.context import Current, Data
from dbt_bcp.service.drawing import Drawing, draw, nearest, part
from dbt_bcp.service.openapi import returns, takes
from dbt_bcp.service.replies import Paging, reply
from dbt_bcp.store.records import Page

router = APIRouter(tags=["graph"])

_MOST_NODES: dict[GraphLevel, int] = {"model": 300, "column": 500, "axiom": 300}
_MOST_NEIGHBOURS = 60


class GraphPage(Struct, frozen=True):
    """One page of a graph's nodes, with the edges that end at them."""

    nodes: Page[GraphNode]
    edges: tuple[GraphEdge, ...]


class Sketch(Struct, frozen=True, kw_only=True):
    """What to draw: the resources in `nodes`, or else what lies `around` one, or else all."""

    level: GraphLevel = "model"
    around: str | None = None
    direction: Direction = "both"
    depth: int | None = None
    nodes: tuple[str, ...] = ()
    caption_room: int = 0


@router.get("/graph", responses=returns(GraphPage))
def get_graph(
    current: Current,
    window: Paging,
    level: GraphLevel = "model",
    around: str | None = None,
    direction: Direction = "both",
    depth: Annotated[int | None, Query(ge=0)] = None,
    tests: bool = False,
    follow_rows: bool = False,
) -> Response:
    """As `dbt-bcp graph`. Each page of nodes comes with the edges that end at them."""
    view = graph_view(
        analysis_for(current.analysis, level, around),
        level,
        around=around,
        direction=direction,
        depth=depth,
        tests=tests,
        follow_rows=follow_rows,
    )
    nodes = window.of(view.nodes)
    ids = {node.id for node in nodes.items}
    return reply(GraphPage(nodes, tuple(edge for edge in view.edges if edge.target in ids)))


@router.post("/drawing", responses=returns(Drawing), openapi_extra=takes(Sketch))
def get_drawing(current: Current, data: Data) -> Response:
    """A part of the graph, laid out. Of too many nodes, the nearest to `around` are drawn."""
    sketch = typed(Sketch, data, "The request")
    if not 0 <= sketch.caption_room <= 100:
        raise BcpError("The request: caption_room is a number of letters, from 0 to 100.")
    whole, level, most = current.once(_whole), sketch.level, _MOST_NODES[sketch.level]
    if sketch.nodes:
        view = part(whole, set(sketch.nodes))
    else:
        view = _around(current.analysis, sketch, sketch.depth)
        most = _MOST_NEIGHBOURS if level == "model" and sketch.depth is not None else most
    start = sketch.around or next(iter(sketch.nodes), current.once(summary).landmark)
    shown = nearest(view, [start] if start else [], most)
    if level != "model":
        whole = view
    if not sketch.nodes and level == "column" and sketch.depth is not None:
        whole = _around(current.analysis, sketch, sketch.depth + 1)
    drawing = draw(shown, None if sketch.nodes else whole, sketch.caption_room)
    return reply(structs.replace(drawing, omitted=len(view.nodes) - len(shown.nodes)))


def _whole(analysis: Analysis) -> GraphView:
    return graph_view(analysis_for(analysis, "model"))


def _around(analysis: Analysis, sketch: Sketch, depth: int | None) -> GraphView:
    level, around, direction = sketch.level, sketch.around, sketch.direction
    analysis = analysis_for(analysis, level, around)
    return graph_view(
        analysis, level, around=around, direction=direction, depth=depth, follow_rows=True
    )
