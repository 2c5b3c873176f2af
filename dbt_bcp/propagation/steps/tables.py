"""From a node's table to its SELECT. The two differ by history, hooks, configs and contracts."""

from __future__ import annotations

from functools import partial

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Materialize, Relation
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.incremental.materializations import materializations
from dbt_bcp.graph.optional_filters import why_it_varies
from dbt_bcp.graph.pseudo_columns import is_pseudo_column
from dbt_bcp.graph.storage.contracts import as_stored, contract_casts
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.graph.terms import ROW, Call, Column, Term, all_of, columns_in_order
from dbt_bcp.graph.type_inference import results_of, type_of
from dbt_bcp.graph.types import parse_type
from dbt_bcp.project.nodes import Node
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.rowwise import mapped
from dbt_bcp.propagation.steps.step import (
    Branch,
    Step,
    dead_end,
    exact,
    without,
)
from dbt_bcp.rules.rule import RowRule, Rule

_HISTORY = Reason("keeps_history", "it keeps rows from earlier runs")
_MAKE_ARRAYS = (
    *("Array", "ArrayConcat", "ArrayReverse", "GenerateDateArray", "GenerateSeries", "Split"),
    *("GenerateTimestampArray", "JSONExtractArray", "JSONValueArray", "RegexpExtractAll"),
)


def table(relation: Relation, rule: Rule, graph: Graph, crosses_history: bool) -> Step:
    node, dialect = graph.project.nodes[relation.id], graph.dialect
    if alteration := stored_tables(graph.project).alteration(node):
        return dead_end(Reason(*alteration))
    if array := _emptied_array(node, relation, rule, dialect):
        words = f"its table holds an empty array where its SQL gives NULL for {array}"
        return dead_end(Reason("table_config", words))
    if hidden := _pseudo_column(relation, rule, dialect.name):
        words = f"{hidden} may be a pseudo-column of the model's own table"
        return dead_end(Reason("unresolved_column", words))
    if varies := why_it_varies(node, graph.project):
        return dead_end(Reason("varies_by_run", varies))
    if not node.keeps_history:
        return Step((_inside(node, relation, rule, dialect),))
    run = materializations(graph).of(node.unique_id)
    step = exact(run, rule) if isinstance(run, Materialize) else dead_end(Reason(*run))
    if not crosses_history:
        return step
    # The user wants the rule asked of every row, whichever run loads it.
    branch = _inside(node, relation, rule, dialect)
    branch = without(branch, lambda t: any(c.owner == node.unique_id for c in t.columns), _HISTORY)
    return step._replace(branches=(*step.branches, branch.weakened("advised", _HISTORY)))


def _inside(node: Node, query: Relation, rule: Rule, dialect: Dialect) -> Branch:
    return Branch(mapped(query, rule.map(partial(as_stored, casts=contract_casts(node, dialect)))))


def _emptied_array(node: Node, model: Relation, rule: Rule, dialect: Dialect) -> str | None:
    """A column of the rule that the SQL, the catalog or the YAML shows to be a stored array."""
    if not dialect.stores_null_arrays_empty or node.materialized in ("view", "ephemeral"):
        return None
    known = _known_arrays(model)
    for column in columns_in_order(*rule.terms):
        if column not in known:
            known[column] = _holds_an_array(node, model, column, dialect)
        if known[column]:
            return column.name
    return None


@cached_on_argument
def _known_arrays(_: Relation) -> dict[Column, bool]:
    return {}


def _holds_an_array(node: Node, model: Relation, column: Column, dialect: Dialect) -> bool:
    stated = [(each.name, each.data_type) for each in node.columns]
    stated += node.catalog.columns if node.catalog else ()
    texts = (text for name, text in stated if text and dialect.normalize(name) == column.name)
    kinds = (parse_type(text, dialect.name) for text in texts)
    value = all_of(mapped(model, RowRule((column,))).rule.terms)  # an AND comes in parts
    return any(kind and kind.name == "ARRAY" for kind in kinds) or _is_array(value)


def _is_array(term: Term) -> bool:
    if isinstance(term, Call) and term.op in ("Case", "Coalesce"):
        return any(map(_is_array, results_of(term)))
    kind = type_of(term)
    return kind.name == "ARRAY" if kind else isinstance(term, Call) and term.op in _MAKE_ARRAYS


def _pseudo_column(model: Relation, rule: Rule, dialect: str) -> str | None:
    """A name such as `_partitiontime`, which the model's star would not have passed on."""
    names = {column.name for term in rule.terms for column in term.columns if column.owner == ROW}
    hidden = (name for name in names if is_pseudo_column(name, dialect))
    return min((name for name in hidden if not model.schema.known(name)), default=None)
