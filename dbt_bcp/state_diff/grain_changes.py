"""The edits of a branch after which rows can repeat, or be lost."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from dbt_bcp.evolution.events import ChangeRows, ChangeValues
from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.graph.axioms import Axiom, Join
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import conjuncts
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.state_diff.changes import GrainChange, NodeChanges, UpstreamChanges
from dbt_bcp.state_diff.compare import Difference
from dbt_bcp.state_diff.fan_outs import fan_outs
from dbt_bcp.state_diff.grain import Grains
from dbt_bcp.state_diff.grain_words import GrainWords
from dbt_bcp.state_diff.models import ModelComparison
from dbt_bcp.state_diff.row_losses import row_losses
from dbt_bcp.state_diff.to_one_joins import at_most_one
from dbt_bcp.state_diff.unfolding import query_of


def grain_changes(difference: Difference, broken: Collection[str]) -> Iterator[GrainChange]:
    """Upstream first, each cause once. A model that is `broken` has no grain to speak of."""
    project = difference.head.project
    edits = (c for c in difference.changes if isinstance(c.event, (ChangeRows, ChangeValues)))
    told, repeating = set[tuple[str, bool]](), set[str]()
    for uid in readers_in(project).in_order(change.unique_id for change in edits):
        if uid not in project.nodes or uid in broken:
            continue
        comparison = difference.compared.get(uid)
        is_explained = not repeating.isdisjoint(project.ancestors(uid))
        if not (comparison and comparison.rows_differ):
            comparison = None if is_explained else _with_a_lost_proof(difference, uid)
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


def _with_a_lost_proof(difference: Difference, uid: str) -> ModelComparison | None:
    """Its two states, if an edit upstream leaves fewer of its joins known to be to-one."""
    base, head = difference.base, difference.head
    old, new = (
        base.project.nodes.get(difference.predecessors.get(uid, uid)),
        head.project.nodes[uid],
    )
    now = _open_joins(head, uid)
    if old is None or not now or now <= _open_joins(base, old.unique_id):
        return None
    successors = {was: name for name, was in difference.predecessors.items()}
    upstream = UpstreamChanges(lambda node: successors.get(node, node), difference.moves)
    queries = query_of(base, old), query_of(head, new)
    return ModelComparison(*queries, NodeChanges(new, head.dialect), upstream)


def _open_joins(graph: Graph, uid: str) -> int:
    joins = (axiom for axiom in graph.relation(uid).axioms if isinstance(axiom, Join))
    return sum(not at_most_one(graph, Side(j.right, j.left), conjuncts(j.on)) for j in joins)
