"""A layered layout, left to right, after Sugiyama, for boxes of any size with ports on them.

Boxes go into columns, so that edges point right. An edge that passes a column gets a lane in it,
which the edges from one port share. Columns are sorted to avoid crossings, and then everything
moves as near to its neighbours as the order allows.
"""

from __future__ import annotations

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

import networkx

_COLUMN_GAP, _BOX_GAP, _LANE_GAP = 56, 18, 8
_SWEEPS = 8

Point = tuple[int, int]


class Size(NamedTuple):
    """The width and height of a box or a drawing, in pixels."""

    width: int
    height: int


class Port(NamedTuple):
    """Where an edge meets a box: `y` pixels below the box's top."""

    box: Hashable
    y: int


Edge = tuple[Port, Port]


class Layout(NamedTuple):
    """The top left corner of each box, the route of each edge, and the size of the whole."""

    corners: dict[Hashable, Point]  # the top left one of each box
    routes: list[list[Point]]  # of each edge. It bends only between columns
    size: Size


def layout(boxes: Mapping[Hashable, Size], edges: Sequence[Edge]) -> Layout:
    graph: networkx.DiGraph[Hashable] = networkx.DiGraph()
    graph.add_nodes_from(boxes)
    graph.add_edges_from((source.box, target.box) for source, target in edges)
    ranks = _ranks(graph)
    chains = [_chain(edge, ranks) for edge in edges]
    grid = _Grid(boxes, ranks, chains)
    grid.untangle()
    grid.straighten()

    widths = [max((boxes[b].width for b in c if b in boxes), default=0) for c in grid.columns]
    # Edges that climb far need more room to be told apart.
    gaps = [_COLUMN_GAP + min(round(climb / 7), 4 * _COLUMN_GAP) for climb in grid.climbs()]
    lefts = [0, *accumulate(width + gap for width, gap in zip(widths, gaps, strict=True))]
    top = min(grid.tops.values(), default=0)
    tops = {item: round(y - top) for item, y in grid.tops.items()}

    def route(chain: list[Port]) -> list[Point]:
        points = []
        for index, (item, offset) in enumerate(chain):
            left, y = lefts[ranks[item]], tops[item] + offset
            points.append((left if index else left + boxes[item].width, y))
            if index < len(chain) - 1:
                points.append((left + widths[ranks[item]], y))
        return points

    corners = {box: (lefts[ranks[box]], tops[box]) for box in boxes}
    width = max((corners[box][0] + boxes[box].width for box in boxes), default=0)
    height = max((y + grid.height(item) for item, y in tops.items()), default=0)
    return Layout(corners, [route(chain) for chain in chains], Size(width, height))


def _ranks(graph: networkx.DiGraph[Hashable]) -> dict[Hashable, int]:
    """The column of each box. The boxes of a cycle share one."""
    dag = networkx.condensation(graph)
    rank = {n: r for r, nodes in enumerate(networkx.topological_generations(dag)) for n in nodes}
    for root in [node for node in dag if not dag.in_degree(node)]:  # goes next to its first reader
        rank[root] = min((rank[child] for child in dag.successors(root)), default=1) - 1
    # A walk keeps what belongs together side by side, which is a good order to start from.
    sizes = {box: len(part) for part in networkx.weakly_connected_components(graph) for box in part}
    ends_first = sorted(graph, key=lambda box: (-sizes[box], graph.out_degree(box) > 0))
    both_ways: networkx.Graph[Hashable] = networkx.empty_graph(ends_first)
    both_ways.add_edges_from(graph.in_edges)
    walk = networkx.dfs_preorder_nodes(both_ways)
    return {box: rank[dag.graph["mapping"][box]] for box in walk}


def _chain(edge: Edge, ranks: dict[Hashable, int]) -> list[Port]:
    """The edge with its lanes, which it adds to `ranks`."""
    source, target = edge
    lanes = {(source, rank): rank for rank in range(ranks[source.box] + 1, ranks[target.box])}
    ranks.update(lanes.items())
    return [source, *(Port(lane, 0) for lane in lanes), target]


class _Grid:
    """Columns of items: boxes and lanes."""

    def __init__(
        self,
        boxes: Mapping[Hashable, Size],
        ranks: Mapping[Hashable, int],
        chains: Sequence[Sequence[Port]],
    ) -> None:
        self._boxes = boxes
        count = max(ranks.values(), default=-1) + 1
        self.columns: list[list[Hashable]] = [[] for _ in range(count)]
        for item, rank in ranks.items():
            self.columns[rank].append(item)
        self._hops: list[list[Edge]] = [[] for _ in range(count)]  # those that leave each column
        # For each item, its neighbours on one side, and how far below their top it wants its own.
        self._left: dict[Hashable, list[Port]] = defaultdict(list)
        self._right: dict[Hashable, list[Port]] = defaultdict(list)
        for source, target in dict.fromkeys(hop for chain in chains for hop in pairwise(chain)):
            if ranks[source.box] < ranks[target.box]:
                self._hops[ranks[source.box]].append((source, target))
                self._left[target.box].append(Port(source.box, source.y - target.y))
                self._right[source.box].append(Port(target.box, target.y - source.y))
        self.tops: dict[Hashable, float] = dict.fromkeys(ranks, 0)
        self._stack()

    def height(self, item: Hashable) -> int:
        return self._boxes[item].height if item in self._boxes else 0

    def climbs(self) -> list[float]:
        return [max((abs(self._y(a) - self._y(b)) for a, b in h), default=0) for h in self._hops]

    def untangle(self) -> None:
        """Sorts each column by where its neighbours are, and keeps the best of some sweeps."""
        best = (self._crossings(), [*self.columns])
        for sweep in range(_SWEEPS):
            side = self._right if sweep % 2 else self._left
            for rank in sorted(range(len(self.columns)), reverse=bool(sweep % 2)):
                wishes = {item: self._wish(item, side[item]) for item in self.columns[rank]}
                self.columns[rank] = sorted(wishes, key=lambda i: wishes[i] + self.height(i) / 2)
                self._place(self.columns[rank], wishes)
            best = min(best, (self._crossings(), [*self.columns]), key=lambda entry: entry[0])
        self.columns = best[1]
        self._stack()

    def straighten(self) -> None:
        for sweep in range(4 * _SWEEPS):
            for column in self.columns[:: -1 if sweep % 2 else 1]:
                wishes = {i: self._wish(i, self._left[i] + self._right[i]) for i in column}
                self._place(column, wishes)
        for column in self.columns:  # a lane stays level with where it comes from, if there is room
            for index in (*range(len(column)), *reversed(range(len(column)))):
                if (lane := column[index]) not in self._boxes:
                    y = self._wish(lane, self._left[lane])
                    for above in column[max(index - 1, 0) : index]:
                        y = max(y, self.tops[above] + self._pitch(above, lane))
                    for below in column[index + 1 : index + 2]:
                        y = min(y, self.tops[below] - self._pitch(lane, below))
                    self.tops[lane] = y

    def _pitch(self, above: Hashable, below: Hashable) -> int:
        """The least distance between the tops of two items."""
        is_lanes = above not in self._boxes and below not in self._boxes
        return self.height(above) + (_LANE_GAP if is_lanes else _BOX_GAP)

    def _stack(self) -> None:
        for column in self.columns:
            self._place(column, dict.fromkeys(column, 0))

    def _y(self, port: Port) -> float:
        return self.tops[port.box] + port.y

    def _wish(self, item: Hashable, neighbours: Sequence[Port]) -> float:
        return fmean(map(self._y, neighbours)) if neighbours else self.tops[item]

    def _place(self, column: Sequence[Hashable], wishes: Mapping[Hashable, float]) -> None:
        """The tops nearest to the wishes, in least squares, by pooling items that would collide."""
        offsets = [0, *accumulate(self._pitch(*pair) for pair in pairwise(column))]
        pools: list[tuple[float, int]] = []  # the sum of the wishes, and their number
        for item, offset in zip(column, offsets, strict=False):
            total, count = wishes[item] - offset, 1
            while pools and pools[-1][0] / pools[-1][1] > total / count:
                more, many = pools.pop()
                total, count = total + more, count + many
            pools.append((total, count))
        starts = (total / count for total, count in pools for _ in range(count))
        for item, start, offset in zip(column, starts, offsets, strict=False):
            self.tops[item] = start + offset

    def _crossings(self) -> int:
        count = 0
        for hops in self._hops:
            ends: list[float] = []
            for _, end in sorted((self._y(source), self._y(target)) for source, target in hops):
                count += len(ends) - bisect_right(ends, end)
                insort(ends, end)
        return count
