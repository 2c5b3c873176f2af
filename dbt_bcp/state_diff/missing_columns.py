"""What keeps a new or edited test, contract or watermark from running: mostly a missing column."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.evolution.binding_faults import new_faults, unbound
from dbt_bcp.evolution.results import ImpactCode
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.incremental.full_runs import full_runs
from dbt_bcp.graph.incremental.stored_reads import stored_reads
from dbt_bcp.graph.lowering.invalid_sql import DOUBTFUL
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.pseudo_columns import is_pseudo_column
from dbt_bcp.graph.storage.contracts import passes_for
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import BIGINT, INT, parse_type
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.jinja.varying_config import full_refresh_of
from dbt_bcp.project.nodes import Constraint, DataTest, Node


def faults_of_contract(graph: Graph, node: Node) -> Iterator[str]:
    """Where a contract and the select list differ. Nothing if a star hides some columns."""
    relation = graph.relation(node.unique_id)
    if not node.contract_enforced or relation.opaque or relation.schema.unknown_columns:
        return
    selected = {field.name.casefold(): field.name for field in relation.schema.fields}
    names = (unquoted(column.name) for column in node.columns)
    # `address.city` is a field of the struct `address`.
    roots = (name if name.casefold() in selected else name.partition(".")[0] for name in names)
    listed = {name.casefold(): name for name in roots}
    for key in sorted(listed.keys() - selected.keys()):
        yield f"its contract lists {listed[key]}, which it does not select"
    for key in sorted(selected.keys() - listed.keys()):
        yield f"it selects {selected[key]}, which its contract does not list"
    for constraint in (each for each in node.constraints if each.enforced):
        for name in _named_by(constraint, graph.dialect):
            if name.casefold().partition(".")[0] not in selected:
                yield f"a {constraint.type} constraint names {name}, which it does not select"


def other_types(graph: Graph, node: Node) -> Iterator[str]:
    """Where the SQL seems to give another type than the contract has. Widths are inferred."""
    dialect = graph.dialect
    for column in node.columns if node.contract_enforced else ():
        name = dialect.normalize(column.name, column.quote)
        given = graph.relation(node.unique_id).schema.known(name)
        actual = type_of(given[0]) if given else None
        declared = parse_type(column.data_type or "", dialect.name)
        if not (actual and declared) or passes_for(actual, declared, dialect):
            continue
        families = {actual.family, declared.family}
        if (actual, declared) == (BIGINT, INT) or (
            len(families) > 1 and families.isdisjoint(("other", "variant"))
        ):
            stated = f"its contract has {column.name} as {column.data_type}"
            yield f"{stated}, and its SQL may give {actual.name.lower()}"


def _named_by(constraint: Constraint, dialect: Dialect) -> list[str]:
    if constraint.type != "check":
        return [name for name in map(unquoted, constraint.columns) if name.isidentifier()]
    try:
        columns = parse_condition(constraint.expression or "true", dialect).find_all(exp.Column)
    except SqlglotError:
        return []
    return [column.name for column in columns if not (column.table or _may_be_a_keyword(column))]


def _may_be_a_keyword(column: exp.Column) -> bool:
    """As the `day` of `datediff(day, a, b)` is. sqlglot counts AND and OR among the functions."""
    return not isinstance(column.find_ancestor(exp.Func), (exp.Connector, type(None)))


def unstored_reads(graph: Graph, node: Node) -> list[str]:
    """The names that an incremental model looks for in `{{ this }}`, and does not put there."""
    if node.materialized != "incremental" or full_refresh_of(node, graph.project) is True:
        return []
    relation = full_runs(graph).relation(node.unique_id)
    if relation.opaque or relation.schema.unnamed_columns:
        return []
    names = (name for name in stored_reads(node, graph) if not relation.schema.candidates(name))
    return [name for name in names if not is_pseudo_column(name, graph.dialect.name)]


def faults_of_test(graph: Graph, test: DataTest) -> Iterator[tuple[ImpactCode, str]]:
    """What keeps it from running."""
    if missing := _missing_column(graph, test):
        yield "missing_column", missing
    elif test.compiled_code:
        yield from dict.fromkeys(_faults_of_sql(graph.relation(test.unique_id), graph.dialect))


def _missing_column(graph: Graph, test: DataTest) -> str | None:
    """Of a built-in test, which need not be compiled."""
    is_built_in = test.generic in ("not_null", "unique", "accepted_values", "relationships")
    name = test.column_name or ""
    if not (is_built_in and test.subject and name.isidentifier()) or test.overridden:
        return None
    subject = graph.relation(test.subject)
    names = {field.name.casefold() for field in subject.schema.fields}
    is_open = subject.schema.unknown_columns or subject.opaque or subject.placeholders
    return None if is_open or name.casefold() in names else f"{subject.name} has no column {name}"


def _faults_of_sql(query: Relation, dialect: Dialect) -> Iterator[tuple[ImpactCode, str]]:
    uses = (use for use in query.uses if not is_pseudo_column(use.name, dialect.name))
    faults = (*filter(None, map(unbound, uses)), *new_faults(None, query, dialect))
    yield from ((fault.code, fault.problem) for fault in faults if fault.is_certain)
    yield from (("invalid_sql", fault) for fault in query.faults if fault not in DOUBTFUL)
