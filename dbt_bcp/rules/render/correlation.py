"""Which correlated subqueries a warehouse can run.

Snowflake and BigQuery take one only as a conjunct of WHERE, joined on an equality. Elsewhere in a
condition it is written as a `Membership`, which is not correlated:

    o.flag or exists(select 1 from c where c.id = o.k and c.ok)
    o.flag or coalesce(o.k in (select c.id from c where c.ok), false)
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import (
    Bound,
    Call,
    Column,
    Exists,
    IfIncremental,
    Term,
    all_of,
    conjuncts,
    opened,
    subqueries,
)
from dbt_bcp.rules.evaluation_order import has_exists, is_join, is_subquery_test, rule_in_order
from dbt_bcp.rules.render.built_in import built_in
from dbt_bcp.rules.rule import Rule


class Membership(NamedTuple):
    """An EXISTS as `outside and value in (select field from its node where inside)`."""

    outside: Term
    value: Term
    field: Term
    inside: Term


def can_run(rule: Rule, dialect: Dialect) -> bool:
    """Whether the warehouse can evaluate the rule's correlated subqueries."""
    found = [*subqueries(*rule.terms)]
    if dialect.deep_correlation or not found:
        return True
    if not dialect.correlation:
        is_built_in = len(found) == 1 and built_in(rule, dialect) is not None
        is_a_join = is_built_in and not any(subqueries(*rule.guard))  # `relationships` is one
        return is_a_join or not any(map(_outer_reads, found))
    if not all(map(is_decorrelatable, found)):
        return False
    if dialect.correlates_anywhere:
        return True
    condition, key = rule_in_order(rule, dialect)
    return _is_well_placed(condition, True, 0) and all(_is_well_placed(k, False, 0) for k in key)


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


def misplaced(term: Term, is_where: bool) -> set[Exists]:
    """Its outermost correlated subqueries, but for those that are conjuncts of a WHERE."""
    others = [part for part in _conjuncts(term) if not is_where or not is_subquery_test(part)]
    return {found for part in others for found in _outermost(part) if found.columns}


def _conjuncts(term: Term) -> Iterator[Term]:
    """Those that the warehouse may see, once Jinja has chosen between a run's two conditions."""
    for part in conjuncts(term):
        if isinstance(part, IfIncremental):
            yield from (*_conjuncts(part.then), *_conjuncts(part.otherwise))
        else:
            yield part


def as_membership(exists: Exists, owner: str) -> Membership | None:
    """It has that form if one equality is all that ties it to the outer row."""
    outside, inside, tied = [], [], []
    for term in conjuncts(opened(exists, owner)):
        owners = {column.owner for column in term.columns}
        if owners <= {owner}:
            inside.append(term)
        elif owner in owners or has_exists(term):
            tied.append(term)
        else:
            outside.append(term)
    if exists.at_least > 1 or len(tied) != 1 or not _is_key(tied[0], owner):
        return None
    field, value = sorted(tied[0].parts, key=lambda side: next(iter(side.columns)).owner != owner)
    return Membership(all_of(outside), value, field, all_of(inside))


def _is_well_placed(term: Term, is_where: bool, depth: int) -> bool:
    owner, elsewhere = f"subquery {depth}", misplaced(term, is_where)
    for found in _outermost(term):
        body = opened(found, owner)
        if found in elsewhere and as_membership(found, owner) is None:
            return False
        if found.columns and not any(_is_key(part, owner) for part in conjuncts(body)):
            return False
        if not _is_well_placed(body, True, depth + 1):
            return False
    return True


def _is_key(term: Term, owner: str) -> bool:
    is_equality = isinstance(term, Call) and term.op == "EQ"
    return is_equality and is_join(term, owner) and not has_exists(term)


def _outermost(term: Term) -> Iterator[Exists]:
    if isinstance(term, Exists):
        yield term
    elif has_exists(term):
        for part in term.parts:
            yield from _outermost(part)


def _outer_reads(term: Term, level: int = -1) -> list[int]:
    """For each outer column that a subquery reads, how many levels out it is; 2 for a free one."""
    if isinstance(term, Column):
        return [2]
    if isinstance(term, Bound):
        return [term.depth - level] if term.depth > level else []
    level += isinstance(term, Exists)
    return [depth for part in term.parts for depth in _outer_reads(part, level)]
