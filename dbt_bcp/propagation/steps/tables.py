"""From a node's table to its SELECT. The two differ by history, hooks, configs and contracts."""

from __future__ import annotations

from functools import partial

from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.rowwise import mapped
from dbt_bcp.propagation.steps.step import Branch, Step, dead_end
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
