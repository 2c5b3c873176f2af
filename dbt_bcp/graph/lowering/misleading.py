"""SELECTs whose clauses are each understood, but together mean something else than they seem to."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.context import NotUnderstoodError
from dbt_bcp.graph.lowering.joins import pads_left_side


def refuse_misleading(select: exp.Select, dialect: Dialect) -> None:
    joins, where = select.args.get("joins") or (), select.args.get("where")
    may_be_marked = joins and dialect.sqlglot.SUPPORTS_COLUMN_JOIN_MARKS
    if where and may_be_marked and any(column.args.get("join_mark") for column in _columns(where)):
        raise NotUnderstoodError("an outer join by (+)")
    if select.args.get("prewhere") and any(map(pads_left_side, joins)):
        raise NotUnderstoodError("PREWHERE with a right or full join")
    if "select" in dialect.aliases_shadow and (name := _early_alias(select, dialect)):
        raise NotUnderstoodError(f"reading the alias {name} ahead of its item")


def _early_alias(select: exp.Select, dialect: Dialect) -> str | None:
    """On ClickHouse an alias hides a column in its whole SELECT: `b as a, a as b` is no swap."""
    conditions = (join.args.get("on") for join in select.args.get("joins") or ())
    read = {name for on in conditions if on for name in _bare_names(on, dialect)}
    for item in select.expressions:
        if isinstance(item, exp.Alias):
            name = dialect.name_of(item.args["alias"])
            is_its_column = isinstance(item.this, exp.Column) and item.this.name == item.alias
            if name in read and not is_its_column:
                return name
        read.update(_bare_names(item, dialect))
    return None


def _bare_names(node: exp.Expr, dialect: Dialect) -> Iterator[str]:
    return (dialect.name_of(column.this) for column in _columns(node) if not column.table)


def _columns(node: exp.Expr) -> Iterator[exp.Column]:
    """Those outside its subqueries."""
    parts = node.walk(prune=lambda part: isinstance(part, exp.Query))
    return (part for part in parts if isinstance(part, exp.Column))
