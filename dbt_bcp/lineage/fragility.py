"""How far a change would travel: the graph metrics of the Hecataeus papers.

A change to a column travels along its value. Where a model filters, joins or groups by it, the
model's rows change, and with them everything downstream. So the graph here has a vertex for each
column, one for each node's rows, and one for each resource that a change merely ends at.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from math import log2
from typing import TYPE_CHECKING

from msgspec import Struct

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.evolution.policies import Policies
from dbt_bcp.graph.axioms import Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import ROW_KINDS, LineagePoint, lineage
from dbt_bcp.lineage.unused import UnnamedColumn, unnamed_columns

if TYPE_CHECKING:
    import networkx

_ROWS = ""  # in the place of a column's name


class Score(Struct, frozen=True, kw_only=True):
    """What depends on one source column, or on one model. Snapshots count as models."""

    unique_id: str
    label: str
    column: str | None
    degree: int  # models that read it
    transitive_degree: int  # models that it reaches
    possible: int  # those of them that it reaches only through what is not understood
    reach: int  # models that a drop reaches when each `block` policy stops it
    blockers: tuple[str, ...]  # the models at which it is stopped
    tests: int
    exposures: int
    entropy: float  # in bits, of its paths over the models that they lead to


class RankingFindings(Struct, frozen=True, kw_only=True):
    """Source columns and models, those that a change would travel furthest from first."""

    columns: tuple[Score, ...]  # of sources and seeds
    models: tuple[Score, ...]
    unnamed: tuple[UnnamedColumn, ...]
    open_sources: tuple[str, ...]  # labels of those without a catalog: they may have more columns
    opaque: tuple[tuple[str, str], ...]  # (label, reason)


def rank(graph: Graph, chosen: Collection[str], top: int | None) -> RankingFindings:
    """Only the chosen nodes are ranked, but each by all that depends on it."""
    scores, nodes = _scores(graph), graph.project.nodes
    raw = sorted(uid for uid in chosen if nodes[uid].is_raw)
    names = lineage(graph).columns_and_fields
    columns = [LineagePoint(uid, name) for uid in raw for name in names[uid]]
    reasons = ((node.label, graph.relation(uid).opaque) for uid, node in nodes.items())
    return RankingFindings(
        columns=scores.ranking(columns, top),
        models=scores.ranking((LineagePoint(uid) for uid in chosen if not nodes[uid].is_raw), top),
        unnamed=unnamed_columns(graph, columns),
        open_sources=tuple(nodes[uid].label for uid in raw if graph.relation(uid).schema.is_open),
        opaque=tuple(sorted((label, reason) for label, reason in reasons if reason)),
    )


@cached_on_argument
def _scores(graph: Graph) -> _Scores:
    return _Scores(graph)


class _Scores:
    """Sets of resources are the bits of an integer, so one pass scores every column."""

    def __init__(self, graph: Graph) -> None:
        import networkx

        project = self._project = graph.project
        self._bits = {r.unique_id: 1 << n for n, r in enumerate(project.resources())}
        self._models = self._mask(uid for uid, node in project.nodes.items() if not node.is_raw)
        self._tests = self._mask([*project.tests, *project.unit_tests])
        self._exposures = self._mask(project.exposures)
        self._policies, self._flow = Policies(project), _flow(graph)
        self._order = {place: n for n, place in enumerate(networkx.topological_sort(self._flow))}
        self._reached, self._certain = self._below(certainly=False), self._below(certainly=True)

    def ranking(self, places: Iterable[LineagePoint], top: int | None) -> tuple[Score, ...]:
        """The widest reach first. A place without a column stands for a whole model."""
        starts = [place if place.column is not None else _rows(place.node) for place in places]

        def weight(start: LineagePoint) -> tuple[object, ...]:
            reached = self._reached.get(start, 0) & ~self._bits[start.node]
            masks = self._models, self._exposures, self._tests
            return *(-(reached & mask).bit_count() for mask in masks), start

        return tuple(map(self._score, sorted(starts, key=weight)[:top]))

    def _score(self, start: LineagePoint) -> Score:
        others = ~self._bits[start.node]

        def count(table: dict[LineagePoint, int], mask: int) -> int:
            return (table.get(start, 0) & mask & others).bit_count()

        near = [start, *(p for p in self._next(start) if p.node == start.node)]
        readers = self._mask(p.node for place in near for p in self._next(place))
        transitive = count(self._reached, self._models)
        dropped, blockers = self._dropped(start)
        return Score(
            unique_id=start.node,
            label=self._project.nodes[start.node].label,
            column=start.column or None,
            degree=(readers & self._models & others).bit_count(),
            transitive_degree=transitive,
            possible=transitive - count(self._certain, self._models),
            reach=len(dropped),
            blockers=tuple(sorted(self._project.nodes[uid].label for uid in blockers)),
            tests=count(self._reached, self._tests),
            exposures=count(self._reached, self._exposures),
            entropy=round(self._entropy(start), 2),
        )

    def _next(self, place: LineagePoint) -> Iterable[LineagePoint]:
        return self._flow.successors(place) if place in self._flow else ()

    def _mask(self, resources: Iterable[str]) -> int:
        return sum(self._bits[uid] for uid in set(resources))

    def _below(self, certainly: bool) -> dict[LineagePoint, int]:
        """The resources that each vertex leads to."""
        below: dict[LineagePoint, int] = {}
        for place in reversed(self._order):
            found = 0
            for after, edge in self._flow.adj[place].items():
                if edge["is_certain"] or not certainly:
                    found |= self._bits[after.node] | below[after]
            below[place] = found
        return below

    def _dropped(self, start: LineagePoint) -> tuple[set[str], set[str]]:
        """The other nodes that a drop gets to, and those of them that block it."""
        blockers: set[str] = set()

        def step(place: LineagePoint) -> Iterator[LineagePoint]:
            for after in self._next(place):
                if after.node == start.node:
                    yield after
                elif after.node in self._project.nodes:
                    applied = self._policies.prevailing(
                        "drop",
                        after.node,
                        [after.column] if after.column else [],
                        self._flow.adj[place][after]["clause"],
                        source=(start.node, start.column or None),
                        alters_contract=bool(after.column),
                    )
                    if applied.policy == "block":
                        blockers.add(after.node)
                    else:
                        yield after

        pending, seen = [start], {start}
        while pending:
            fresh = set(step(pending.pop())) - seen
            seen |= fresh
            pending += fresh
        return ({place.node for place in seen} | blockers) - {start.node}, blockers

    def _entropy(self, start: LineagePoint) -> float:
        """How evenly the paths from `start` spread over the models that they enter, in bits."""
        import networkx

        below = networkx.descendants(self._flow, start) if start in self._flow else set()
        paths, arrivals = Counter({start: 1}), Counter[str]()
        for place in (start, *sorted(below, key=self._order.__getitem__)):
            for after in self._next(place):
                paths[after] += paths[place]
                if after.node != place.node and self._bits[after.node] & self._models:
                    arrivals[after.node] += paths[place]
        total = sum(arrivals.values())
        return sum(count / total * (log2(total) - log2(count)) for count in arrivals.values())


def _rows(node: str) -> LineagePoint:
    return LineagePoint(node, _ROWS)


def _flow(graph: Graph) -> networkx.DiGraph[LineagePoint]:
    """The acyclic graph along which a change travels."""
    import networkx

    project, found = graph.project, lineage(graph)
    flow: networkx.DiGraph[LineagePoint] = networkx.DiGraph()

    def add(
        source: LineagePoint,
        target: LineagePoint,
        is_certain: bool = True,
        clause: str | None = None,
    ) -> None:
        edge = flow.get_edge_data(source, target)
        if edge is None or (is_certain and not edge["is_certain"]):
            flow.add_edge(source, target, is_certain=is_certain, clause=clause)

    for link in chain.from_iterable(found.links_from.values()):
        source, target, kind, is_certain = link
        if kind in ROW_KINDS:
            add(source, _rows(target.node), is_certain, kind)
        elif not found.is_implied(link):
            add(source, target, is_certain, "window" if kind == "window" else "select")
    for uid in project.nodes:
        scans = (axiom for axiom in graph.relation(uid).axioms if isinstance(axiom, Scan))
        for parent in {scan.relation.id for scan in scans if scan.relation.is_node}:
            add(_rows(parent), _rows(uid))
        for reader in set(project.dependents(uid)) - {uid}:
            add(_rows(uid), _rows(reader) if reader in project.nodes else LineagePoint(reader))
            if reader in project.exposures:  # it may show any column
                for name in found.columns_and_fields[uid]:
                    add(LineagePoint(uid, name), LineagePoint(reader))
    while not networkx.is_directed_acyclic_graph(flow):  # a hard-coded name can close a circle
        flow.remove_edge(*min(edge[:2] for edge in networkx.find_cycle(flow)))
    return flow
