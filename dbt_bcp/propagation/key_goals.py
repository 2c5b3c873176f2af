"""What a `unique_key` asks of each batch: that it does not repeat, and that no part is NULL.

Neither needs induction, as neither speaks of the stored rows.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from dbt_bcp.graph.axioms import Materialize
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.incremental.materializations import materializations
from dbt_bcp.graph.storage.config_terms import ConfigTerms, UnaccountedError
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.propagation.pushdown import Pushdown
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.batches import has_values, is_unique, on_batch
from dbt_bcp.propagation.steps.step import Branch, Step, dead_end
from dbt_bcp.rules.origins import Origin
from dbt_bcp.rules.rule import Rule, Terms


def key_of(graph: Graph, unique_id: str) -> Terms | Reason:
    """The node's `unique_key`, over the columns of its table."""
    lower = partial(graph.expression, unique_id=unique_id, reader=unique_id)
    terms = ConfigTerms(graph.project.nodes[unique_id], graph.project, lower)
    try:
        return terms.select_list("unique_key")
    except UnaccountedError as error:
        return Reason("unsupported_sql", str(error))


def key_rules(origin: Origin, key: Terms) -> list[Rule]:
    return [is_unique(key)] if origin.test.generic == "unique" else has_values(key, ())


def in_each_batch(unique_id: str, rules: Iterable[Rule], pushdown: Pushdown) -> Step:
    """The rules on the node's SELECT, for either kind of run."""
    graph = pushdown.graph
    if alteration := stored_tables(graph.project).alteration(graph.project.nodes[unique_id]):
        return dead_end(Reason(*alteration))
    run = materializations(graph).of(unique_id)
    if not isinstance(run, Materialize):
        return dead_end(Reason(*run))
    branches: list[Branch] = []
    for rule in rules:
        for branch in on_batch(run, rule):
            branches += pushdown.branches(branch, rule)
    return Step(tuple(branches))
