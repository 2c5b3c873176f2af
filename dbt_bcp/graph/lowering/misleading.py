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


def _columns(node: exp.Expr) -> Iterator[exp.Column]:
    """Those outside its subqueries."""
    parts = node.walk(prune=lambda part: isinstance(part, exp.Query))
    return (part for part in parts if isinstance(part, exp.Column))
