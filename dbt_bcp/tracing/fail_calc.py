"""A test's `fail_calc`. Some tests, such as `equal_rowcount`, give rows even when they pass."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.axioms import Axiom, Filter, Projection, Scan, Sort
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.terms import Term
from dbt_bcp.tracing.suspects import Fault, Suspects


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


def failing_rows(root: Axiom, counted: Term | None) -> Suspects:
    """In a test with no filter of its own, what is wrong with a row is that it is `counted`."""
    if counted is None:
        return Suspects(root)
    return Suspects(root, (counted,), Fault() if _filters(root) else Fault("violation", (counted,)))


def _filters(axiom: Axiom) -> bool:
    if isinstance(axiom, Scan) and axiom.relation.is_inline and axiom.relation.root:
        return _filters(axiom.relation.root)
    if isinstance(axiom, (Projection, Sort)):
        return _filters(axiom.input)
    return isinstance(axiom, Filter)
