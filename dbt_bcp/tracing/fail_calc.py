"""A test's `fail_calc`. Some tests, such as `equal_rowcount`, give rows even when they pass."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.parsing import parse_condition


def counted_rows(fail_calc: str | None, dialect: Dialect) -> exp.Expr | None:
    """A condition for those of a test's rows that add to its failures. None if all may.

    >>> from dbt_bcp.graph.dialects import STANDARD
    >>> counted_rows("sum(coalesce(diff_count, 0))", STANDARD).sql()
    '(COALESCE(diff_count, 0)) <> 0'
    """
    try:
        tree = parse_condition(fail_calc or "count(*)", dialect)
    except SqlglotError:
        return None
    match list(tree.find_all(exp.AggFunc)):
        case [exp.Sum(this=amount)] if not isinstance(amount, exp.Distinct):
            return exp.paren(amount).neq(0)
    return None
