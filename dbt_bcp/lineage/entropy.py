"""How evenly the paths from a column or a model spread over the models that they enter.

A change to a column travels along its value. Where a model filters, joins or groups by it, the
model's rows change, and with them everything downstream. So the graph here has a vertex for each
column, and one for each node's rows.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from math import fsum, log2
from typing import TYPE_CHECKING

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import ROW_KINDS, LineagePoint
from dbt_bcp.lineage.column_flow import row_links, rows_of, shown_links

if TYPE_CHECKING:
    import networkx


def entropy(graph: Graph, places: Collection[LineagePoint]) -> float:
    """In bits. A place without a column stands for a whole model."""
    import networkx

    flow, order = _flow(graph), _order(graph)
    starts = {rows_of(p.node) if p.column is None else p for p in places}
    starts = {start for start in starts if start in flow}
    below = starts.union(*(networkx.descendants(flow, start) for start in starts))
    paths, arrivals = Counter(starts), Counter[str]()
    for place in sorted(below, key=order.__getitem__):
        for after in flow.successors(place):
            paths[after] += paths[place]
            if after.node != place.node:
                arrivals[after.node] += paths[place]
    total = sum(arrivals.values())
    return fsum(count / total * (log2(total) - log2(count)) for count in arrivals.values())


@cached_on_argument
def _flow(graph: Graph) -> networkx.DiGraph[LineagePoint]:
    """The acyclic graph along which a change travels between nodes."""
    import networkx

    flow: networkx.DiGraph[LineagePoint] = networkx.DiGraph()
    for source, target, kind, _ in (*shown_links(graph), *row_links(graph)):
        if target.node in graph.project.nodes:
            flow.add_edge(source, rows_of(target.node) if kind in ROW_KINDS else target)
    while not networkx.is_directed_acyclic_graph(flow):  # a hard-coded name can close a circle
        flow.remove_edge(*min(edge[:2] for edge in networkx.find_cycle(flow)))
    return flow


@cached_on_argument
def _order(graph: Graph) -> dict[LineagePoint, int]:
    import networkx

    return {place: n for n, place in enumerate(networkx.topological_sort(_flow(graph)))}
