"""A DISTINCT of rows that are joined on every column, as in dbt_utils' default `deduplicate`.

    select distinct t.* from orders t natural join numbered n where n.rn = 1

Each row equals one of `numbered`, and no two the same one, so what holds there holds here. No test
moves: a NULL in any column of a bad row may drop it.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from dbt_bcp.graph.axioms import Distinct, Filter, Join
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.equality import is_interchangeable, keeps_equality
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.terms import (
    Column,
    Term,
    Unknown,
    columns_in_order,
    conjuncts,
    is_not_null,
    substitute,
)
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.propagation.steps.step import Role, Step, guarded, sufficient
from dbt_bcp.rules.rule import RowRule, Rule

_JOINED_BACK = Reason("distinct", "its join on every column drops each row that has a NULL")


def joined_back(axiom: Distinct, rule: Rule, dialect: Dialect) -> Iterator[Step]:
    below = axiom.input
    join = below.input if isinstance(below, Filter) else below
    kept = conjuncts(below.predicate) if isinstance(below, Filter) else ()
    if not isinstance(join, Join) or join.kind != "inner" or join.is_lateral:
        return
    side = Side(join.left, join.right)
    on = conjuncts(join.on)
    natural = (t for t in on if isinstance(t, Unknown) and t.text == "NATURAL JOIN")
    pairs = side.equalities([*on, *(part for term in natural for part in term.args)])
    equal = {own: other for own, other in pairs if is_interchangeable(own, other)}
    partner = partial(_partner, equal, axiom)
    read = columns_in_order(*rule.terms)
    if not all(map(partner, (*axiom.schema.every_column(), *filter(axiom.reads, read)))):
        return
    if all(keeps_equality(term, read, dialect) for term in rule.terms):
        present = [is_not_null(column) for column in read if axiom.reads(column)]
        there = guarded(rule, present).map(lambda term: substitute(term, partner))
        own = [term for term in kept if not side.own.reads(term) and not term.has_subquery]
        role: Role = "sufficient" if isinstance(rule, RowRule) else "proof"
        yield sufficient(join.right, guarded(there, own), _JOINED_BACK, role)


def _partner(equal: dict[Term, Term], axiom: Distinct, term: Term) -> Term | None:
    """What the join makes a column equal to. `ANY` stands for those that nobody lists."""
    if term in equal or not isinstance(term, Column) or term in axiom.schema.terms:
        return equal.get(term)
    other = equal.get(Column(term.owner, ANY))
    return Column(other.owner, term.name) if isinstance(other, Column) else None
