"""Which correlated subqueries a warehouse can run."""

from __future__ import annotations

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Bound, Call, Column, Exists, Term, conjuncts, subqueries
from dbt_bcp.rules.render.built_in import built_in
from dbt_bcp.rules.rule import Rule


def can_run(rule: Rule, dialect: Dialect) -> bool:
    """Whether the warehouse can evaluate the rule's correlated subqueries."""
    if dialect.deep_correlation:
        return True
    found = [*subqueries(*rule.terms)]
    if not dialect.correlation:
        is_built_in = len(found) == 1 and built_in(rule) is not None
        is_join = is_built_in and not any(subqueries(*rule.guard))  # `relationships` is one
        return is_join or not any(map(_outer_reads, found))
    return all(map(is_decorrelatable, found))


def is_decorrelatable(exists: Exists) -> bool:
    """Whether it is a join on an equality with the query directly around it."""
    if not _outer_reads(exists):
        return True
    if any(depth > 1 for inner in subqueries(exists.predicate) for depth in _outer_reads(inner)):
        return False
    terms = conjuncts(exists.predicate)
    tied = [t for t in terms if _outer_reads(Exists("", t))]
    is_plain = all(isinstance(t, Call) and t.op == "EQ" for t in tied)
    has_equality = any(isinstance(t, Call) and t.op in ("EQ", "NullSafeEQ") for t in tied)
    return is_plain or (has_equality and exists.at_least == 1)


def _outer_reads(term: Term, level: int = -1) -> list[int]:
    """For each outer column that a subquery reads, how many levels out it is; 2 for a free one."""
    if isinstance(term, Column):
        return [2]
    if isinstance(term, Bound):
        return [term.depth - level] if term.depth > level else []
    level += isinstance(term, Exists)
    return [depth for part in term.parts for depth in _outer_reads(part, level)]
