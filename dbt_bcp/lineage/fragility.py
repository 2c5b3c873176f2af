"""How far a change would travel: the graph metrics of the Hecataeus papers.

Each count is that of a simulated drop. No drop gets further than all that lies below its table, so
a ranking simulates only the places that could still come next.
"""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

from msgspec import Struct

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.drop_reach import DropReach, drop_reach
from dbt_bcp.evolution.events import DropColumn, DropTable
from dbt_bcp.evolution.policies import Policies
from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import LineagePoint, lineage
from dbt_bcp.lineage.entropy import entropy
from dbt_bcp.lineage.unused import UnnamedColumn, in_same_table, unnamed_columns
from dbt_bcp.project.other_targets import only_elsewhere, read_elsewhere

_MODELS, _TESTS, _EXPOSURES = ("model.", "snapshot."), ("test.", "unit_test."), ("exposure.",)
_KINDS = _MODELS, _EXPOSURES, _TESTS  # in the order in which they rank


class Score(Struct, frozen=True, kw_only=True):
    """What depends on one source column, or on one model. Snapshots count as models."""

    unique_id: str
    label: str
    column: str | None
    degree: int  # models that read it
    transitive_degree: int  # models that a drop reaches, or that dbt skips behind a break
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
    nodes, columns = graph.project.nodes, source_columns(graph, chosen)
    raw = sorted(uid for uid in chosen if nodes[uid].is_raw)
    reasons = ((node.label, graph.relation(uid).opaque) for uid, node in nodes.items())
    return RankingFindings(
        columns=ranking(graph, distinct_columns(graph, chosen), 0, top),
        models=ranking(graph, whole_models(graph, chosen), 0, top),
        unnamed=unnamed_columns(graph, columns),
        open_sources=tuple(nodes[uid].label for uid in raw if graph.relation(uid).schema.is_open),
        opaque=tuple(sorted((label, reason) for label, reason in reasons if reason)),
    )


def source_columns(graph: Graph, chosen: Collection[str]) -> list[LineagePoint]:
    raw = sorted(uid for uid in chosen if graph.project.nodes[uid].is_raw)
    names = lineage(graph).columns_and_fields
    return [LineagePoint(uid, name) for uid in raw for name in names[uid]]


def distinct_columns(graph: Graph, chosen: Collection[str]) -> list[LineagePoint]:
    """A seed that is read as a source is ranked once, under the name that the models use."""
    project, columns = graph.project, source_columns(graph, chosen)
    read = {column for column in columns if project.children(column.node)}
    return [c for c in columns if c in read or read.isdisjoint(in_same_table(project, c))]


def whole_models(graph: Graph, chosen: Collection[str]) -> list[LineagePoint]:
    return [LineagePoint(uid) for uid in chosen if not graph.project.nodes[uid].is_raw]


def ranking(
    graph: Graph, places: Iterable[LineagePoint], start: int, stop: int | None
) -> tuple[Score, ...]:
    """A slice of the places' scores, the widest reach first."""
    scores = _scores(graph)
    return tuple(map(scores.score, islice(scores.in_order(places), start, stop)))


class _Weight(NamedTuple):
    """The least comes first, so its counts are negative."""

    models: int
    exposures: int
    tests: int
    possible: int = 0


def _weight(found: DropReach) -> _Weight:
    counts = (-_count(found.reached, kinds) for kinds in _KINDS)
    return _Weight(*counts)._replace(possible=_count(found.possible, _MODELS))


def _count(resources: Iterable[str], kinds: tuple[str, ...]) -> int:
    return sum(uid.startswith(kinds) for uid in resources)


@cached_on_argument
def _scores(graph: Graph) -> _Scores:
    return _Scores(graph)


class _Scores:
    """Simulates each place at most once."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._project = graph, graph.project
        self._policies = Policies(graph.project)
        self._policies.check_columns(graph)
        self._reaches: dict[LineagePoint, DropReach] = {}
        self._bounds = _bounds(graph)

    def in_order(self, places: Iterable[LineagePoint]) -> Iterator[LineagePoint]:
        """A place waits at its table's bound, and once it is simulated at its own weight."""
        heap = sorted((self._bounds[place.node], place, False) for place in places)
        while heap:
            _, place, is_exact = heapq.heappop(heap)
            if is_exact:
                yield place
            else:
                heapq.heappush(heap, (_weight(self._reach(place)), place, True))

    def score(self, place: LineagePoint) -> Score:
        found, project = self._reach(place), self._project
        models = _count(found.reached, _MODELS)
        return Score(
            unique_id=place.node,
            label=project.nodes[place.node].label,
            column=place.column,
            degree=_count(found.direct, _MODELS),
            transitive_degree=models,
            possible=_count(found.possible, _MODELS),
            reach=_count(found.unblocked, _MODELS),
            blockers=tuple(sorted(project.nodes[uid].label for uid in found.blockers)),
            tests=_count(found.reached, _TESTS),
            exposures=_count(found.reached, _EXPOSURES),
            entropy=round(entropy(self._graph, in_same_table(project, place)), 2)
            if models
            else 0.0,
        )

    def _reach(self, place: LineagePoint) -> DropReach:
        if place not in self._reaches:
            try:
                self._reaches[place] = drop_reach(self._graph, self._policies, self._drop(place))
            except BcpError:  # YAML describes a column that the table lacks, and nothing reads
                self._reaches[place] = DropReach()
        return self._reaches[place]

    def _drop(self, place: LineagePoint) -> DropColumn | DropTable:
        if place.column is None:
            return DropTable(node=place.node)
        is_field = place.column not in lineage(self._graph).columns[place.node]
        names = place.column.split(".") if is_field else [place.column]
        column = ".".join(f"`{name}`" if '"' in name else f'"{name}"' for name in names)
        return DropColumn(node=place.node, column=column)


def _bounds(graph: Graph) -> dict[str, _Weight]:
    """For each node, the weight of all that lies below it. A set is the bits of an integer."""
    import networkx

    project, readers = graph.project, readers_in(graph.project)
    reads: networkx.DiGraph[str] = networkx.DiGraph()
    reads.add_nodes_from(project.nodes)
    for uid in project.by_id:
        reads.add_edges_from((uid, reader) for reader in (*readers(uid), *readers.twins(uid)))
    for reader in (*only_elsewhere(project).values(), *project.tests.values()):
        parents = (*reader.depends_on, *read_elsewhere(reader, project))
        reads.add_edges_from((parent, reader.unique_id) for parent in parents)
    bits = {uid: 1 << number for number, uid in enumerate(reads)}
    masks = [sum(bit for uid, bit in bits.items() if uid.startswith(kinds)) for kinds in _KINDS]
    groups = networkx.condensation(reads)  # twins and hard-coded names close circles
    below: dict[int, int] = {}
    for group in reversed([*networkx.topological_sort(groups)]):
        own = sum(bits[uid] for uid in groups.nodes[group]["members"])
        below[group] = reduce(or_, (below[after] for after in groups.successors(group)), own)
    others = {uid: below[groups.graph["mapping"][uid]] & ~bits[uid] for uid in project.nodes}
    return {
        uid: _Weight(*(-(found & mask).bit_count() for mask in masks))
        for uid, found in others.items()
    }
