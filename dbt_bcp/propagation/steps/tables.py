"""From a node's table to its SELECT. The two differ by history, hooks, configs and contracts."""

from __future__ import annotations

from functools import partial

from dbt_bcp.graph.axioms import Filter, Relation
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.graph.terms import Term, conjuncts, unknowns
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.rowwise import mapped
from dbt_bcp.propagation.steps.step import Branch, Step, dead_end, guarded, sufficient
from dbt_bcp.rules.evaluation_order import can_raise
from dbt_bcp.rules.rule import Rule

_HISTORY = Reason("keeps_history", "it keeps rows from earlier runs")


def table(relation: Relation, rule: Rule, project: Project, crosses_history: bool) -> Step:
    node, tables = project.nodes[relation.id], stored_tables(project)
    if node.keeps_history and not crosses_history:
        return dead_end(_HISTORY)
    if alteration := tables.alteration(node):
        return dead_end(Reason(*alteration))
    inside = Branch(mapped(relation, rule.map(partial(tables.as_stored, node))))
    if node.keeps_history:
        return Step((inside.weakened("advised", _HISTORY),), _HISTORY)
    return Step((inside,))


def incremental_filter(axiom: Filter, rule: Rule) -> Step | None:
    """A rule that crosses a model's history is asked of every row, whichever run loads it."""
    terms = conjuncts(axiom.predicate)
    others = [term for term in terms if not _picks_the_batch(term)]
    rule = guarded(rule, others)
    if len(others) == len(terms) or any(map(can_raise, rule.terms)):  # it may protect a cast
        return None
    return sufficient(axiom.input, rule, _HISTORY, "advised")


def _picks_the_batch(term: Term) -> bool:
    return any(found.text == "is_incremental" for found in unknowns(term, "environment"))
