"""The edits of a branch after which rows can repeat, or be lost."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Set
from functools import cache, partial

from dbt_bcp.evolution.events import ChangeRows, ChangeValues
from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.graph.axioms import Axiom, Join, Scan
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import Subquery, conjuncts, walk
from dbt_bcp.project.project import reach
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.state_diff.changes import GrainChange, NodeChanges, UpstreamChanges
from dbt_bcp.state_diff.compare import Difference
from dbt_bcp.state_diff.fan_outs import fan_outs
from dbt_bcp.state_diff.grain import Grains
from dbt_bcp.state_diff.grain_words import GrainWords
from dbt_bcp.state_diff.models import ModelComparison
from dbt_bcp.state_diff.row_losses import row_losses
from dbt_bcp.state_diff.to_one_joins import at_most_one
from dbt_bcp.state_diff.unchanged import unaffected
from dbt_bcp.state_diff.unfolding import query_of


def grain_changes(difference: Difference, broken: Collection[str]) -> Iterator[GrainChange]:
    """Upstream first, each cause once. A model that is `broken` has no grain to speak of."""
    project = difference.head.project
    edits = (c for c in difference.changes if isinstance(c.event, (ChangeRows, ChangeValues)))
    told, repeating = set[tuple[str, bool]](), set[str]()
    settled = cache(partial(unaffected, difference.base.project, project))
    for uid in readers_in(project).in_order(change.unique_id for change in edits):
        if uid not in project.nodes or uid in broken:
            continue
        comparison = difference.compared.get(uid)
        is_explained = not repeating.isdisjoint(project.ancestors(uid))
        if not (comparison and comparison.rows_differ):
            comparison = None if is_explained else _with_a_lost_proof(difference, uid, settled())
        absorbing = {reader for reader, above in difference.absorbed.items() if uid in above}
        for cause, change in _of_model(comparison, absorbing) if comparison else ():
            # Below repeated rows every join is in doubt, so only a model's own new one is told.
            is_own = change.kind != "possible" and cause.node == uid
            key = cause.id, change.kind == "row_loss"
            if key not in told and (is_own or not is_explained):
                told.add(key)
                repeating.update([uid] if change.has_repeats else [])
                yield change


def _of_model(
    comparison: ModelComparison, absorbing: Collection[str]
) -> Iterator[tuple[Axiom, GrainChange]]:
    queries = comparison.before, comparison.after
    if not any(query.relation.opaque for query in queries):
        before, after = map(Grains, queries, comparison.forms)
        words = GrainWords(comparison, before, after)
        yield from fan_outs(before, after, words, absorbing)
        yield from row_losses(before, after, words)


def _with_a_lost_proof(
    difference: Difference, uid: str, settled: Set[str]
) -> ModelComparison | None:
    """Its two states, if an edit upstream leaves fewer of its joins known to be to-one."""
    base, head = difference.base, difference.head
    old, new = (
        base.project.nodes.get(difference.predecessors.get(uid, uid)),
        head.project.nodes[uid],
    )
    if old is None or not (joins := _joins(head, uid)):
        return None
    were = _joins(base, old.unique_id)
    if old == new and len(were) == len(joins):
        pairs = [pair for pair in zip(were, joins, strict=True) if _may_differ(*pair, settled)]
        were, joins = [was for was, _ in pairs], [join for _, join in pairs]
    now = _count_open(head, joins)
    if not now or now <= _count_open(base, were):
        return None
    successors = {was: name for name, was in difference.predecessors.items()}
    upstream = UpstreamChanges(lambda node: successors.get(node, node), difference.moves)
    queries = query_of(base, old), query_of(head, new)
    return ModelComparison(*queries, NodeChanges(new, head.dialect), upstream)


def _joins(graph: Graph, uid: str) -> list[Join]:
    return [axiom for axiom in graph.relation(uid).axioms if isinstance(axiom, Join)]


def _may_differ(was: Join, join: Join, settled: Set[str]) -> bool:
    """Of the same SQL: not if it looks up the same rows by keys of the same types."""
    return was.on != join.on or not all(_reads_only(each.right, settled) for each in (was, join))


def _reads_only(rows: Axiom, nodes: Set[str]) -> bool:
    def read(axiom: Axiom) -> Iterator[Axiom]:
        yield from axiom.inputs
        if isinstance(axiom, Scan) and axiom.relation.is_inline and axiom.relation.root:
            yield axiom.relation.root
        parts = (part for term in terms_of(axiom) if term.has_subquery for part in walk(term))
        yield from (part.plan for part in parts if isinstance(part, Subquery))

    scanned = (each.relation for each in {rows, *reach([rows], read)} if isinstance(each, Scan))
    return all(relation.is_inline or relation.id in nodes for relation in scanned)


def _count_open(graph: Graph, joins: Iterable[Join]) -> int:
    return sum(not at_most_one(graph, Side(j.right, j.left), conjuncts(j.on)) for j in joins)
