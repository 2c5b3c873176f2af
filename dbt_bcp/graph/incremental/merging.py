"""A model's two branches as one query, where they differ only in their filters.

    full          select * from orders where paid
    incremental   select * from orders where paid and version > 7
    merged        select * from orders where paid and if_incremental(version > 7, true)

A rule then becomes one test for both kinds of run, also through a chain of such models.
"""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from dbt_bcp.graph.lowering.stand_ins import stand_in
from dbt_bcp.graph.terms import FALSE, TRUE, IfIncremental

_FILTERS: dict[str, type[exp.Expr]] = {
    "where": exp.Where,
    "having": exp.Having,
    "qualify": exp.Qualify,
}
_Filter = tuple[exp.Expr, str, exp.Expr | None]  # a query or a join, a key of it, and the other's


class _DiffersError(Exception):
    pass


def merged(incremental: exp.Expr, full: exp.Expr, node: str) -> exp.Expr | None:
    """None if they differ in more. Otherwise the result is made of both trees, which are spent."""
    try:
        filters = [*_differences(incremental, full)]
    except _DiffersError:
        return None
    for owner, key, other in filters:
        terms = _either(_conjuncts(owner.args.get(key)), _conjuncts(other), node)
        condition = exp.and_(*terms or [exp.true()], copy=False)
        owner.set(key, _FILTERS[key](this=condition) if key in _FILTERS else condition)
    return incremental


def _differences(one: object, other: object) -> Iterator[_Filter]:
    if one == other or not (one or other):
        return
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for pair in zip(one, other, strict=True):
            yield from _differences(*pair)
        return
    if not (isinstance(one, exp.Expr) and isinstance(other, exp.Expr) and type(one) is type(other)):
        raise _DiffersError
    for key in dict.fromkeys([*one.args, *other.args]):
        own, others = one.args.get(key), other.args.get(key)
        if own != others and _is_filter(one, other, key):
            yield one, key, others
        else:
            yield from _differences(own, others)


def _is_filter(one: exp.Expr, other: exp.Expr, key: str) -> bool:
    if isinstance(one, exp.Join):
        return key == "on" and all(join.args.get(key) for join in (one, other))
    # Without GROUP BY, a HAVING is what makes a query an aggregate.
    return (
        isinstance(one, exp.Select) and key in _FILTERS and (key != "having" or "group" in one.args)
    )


def _conjuncts(clause: exp.Expr | None) -> list[exp.Expr]:
    if clause is None:
        return []
    condition = (clause.this if type(clause) in _FILTERS.values() else clause).unnest()
    if isinstance(condition, exp.And):
        return [*_conjuncts(condition.left), *_conjuncts(condition.right)]
    return [condition if isinstance(condition, exp.Condition) else exp.Paren(this=condition)]


def _either(incremental: list[exp.Expr], full: list[exp.Expr], node: str) -> list[exp.Expr]:
    """The conditions in the incremental branch's order, since one may protect the next."""
    only_full = iter([term for term in full if term not in incremental])
    choice = IfIncremental(node, TRUE, FALSE)
    terms = [
        term if term in full else stand_in(choice, term, next(only_full, exp.true()))
        for term in incremental
    ]
    return [*terms, *(stand_in(choice, exp.true(), term) for term in only_full)]
