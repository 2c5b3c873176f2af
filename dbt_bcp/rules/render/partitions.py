"""BigQuery refuses to read a table that has `require_partition_filter` without such a filter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import ROW, Call, Column, Term, conjuncts, opened, stored_node, subqueries
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project, reach
from dbt_bcp.rules.evaluation_order import has_exists, is_constant, rule_in_order
from dbt_bcp.rules.render.sql import dialect_of
from dbt_bcp.rules.rule import Rule

_PRUNING_TESTS = ("EQ", "LT", "LTE", "GT", "GTE", "In")
_PRUNING_FUNCTIONS = ("Date", "DateTrunc", "DatetimeTrunc", "TimestampTrunc", "DateAdd", "DateSub")
_INGESTION_TIME = ("_partitiontime", "_partitiondate")


def requires_filter(node: Node) -> bool:
    is_stored = node.materialized not in ("view", "ephemeral")
    return is_stored and bool(node.config.get("require_partition_filter"))


def read_unfiltered(node: Node, rule: Rule, project: Project, window: str | None) -> Node | None:
    """A table that requires a filter, and that a test of this rule would read without one."""
    dialect = dialect_of(project)
    if not dialect.needs_plain_partition_filters:
        return None
    condition, key = rule_in_order(rule, dialect)
    reads = [(node, ROW, (*conjuncts(condition), *_window_terms(window, project)))]
    for found in subqueries(condition, *key):
        table = project.nodes[stored_node(found.node) or found.node]
        reads.append((table, "inner", conjuncts(opened(found, "inner"))))
    for read, owner, terms in reads:
        if requires_filter(read) and not any(_prunes(t, owner, _fields(read)) for t in terms):
            return read
        # Whether a view's filters, or those on it, reach the table is up to the planner.
        if hidden := next(filter(requires_filter, _under(read, project)), None):
            return hidden
    return None


def _under(node: Node, project: Project) -> Iterator[Node]:
    def parents(unique_id: str) -> tuple[str, ...]:
        is_view = project.nodes[unique_id].materialized in ("view", "ephemeral")
        return project.parents(unique_id) if is_view else ()

    return (project.nodes[uid] for uid in sorted(reach([node.unique_id], parents)))


def _fields(node: Node) -> tuple[str, ...]:
    """The names by which a filter can pick its partitions."""
    partition = node.config.get("partition_by")
    if not isinstance(partition, Mapping) or partition.get("time_ingestion_partitioning"):
        return _INGESTION_TIME
    return (str(partition.get("field")).lower(),)


def _prunes(term: Term, owner: str, fields: tuple[str, ...]) -> bool:
    """Whether it compares the partition column with constants."""
    if not isinstance(term, Call) or has_exists(term):
        return False
    if term.op in ("And", "Or"):
        found = [_prunes(part, owner, fields) for part in term.args]
        return any(found) if term.op == "And" else all(found)
    varying = [arg for arg in term.args if not is_constant(arg)]
    return term.op in _PRUNING_TESTS and len(varying) == 1 and _is_field(varying[0], owner, fields)


def _is_field(term: Term, owner: str, fields: tuple[str, ...]) -> bool:
    if not isinstance(term, Call):
        return isinstance(term, Column) and term.owner == owner and term.name.lower() in fields
    is_to_date = term.op == "Cast" and term.type is not None and term.type.family == "date"
    is_monotonic = is_to_date or term.op in _PRUNING_FUNCTIONS
    varying = [arg for arg in term.args if not is_constant(arg)]
    return is_monotonic and len(varying) == 1 and _is_field(varying[0], owner, fields)


def _window_terms(window: str | None, project: Project) -> tuple[Term, ...]:
    if not window:
        return ()
    try:
        tree = parse_condition(window, dialect_of(project))
    except SqlglotError:  # it holds Jinja
        return ()
    return conjuncts(
        to_term(tree, lambda node: Column(ROW, node.name) if isinstance(node, exp.Column) else None)
    )
