"""Joins, unnests and unions that were there, and that an edit lets give more rows.

    left join customers c on c.id = o.customer_id and c.is_current

Nothing shows that this join is to-one, so its grain is the same without `is_current`. But only the
data kept its rows from repeating, and so losing that condition is a *possible* fan-out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from dbt_bcp.graph.axioms import Axiom, Expand, Filter, Join, Scan, SetOperation, row_terms
from dbt_bcp.graph.terms import Call, Term, conjuncts, walk
from dbt_bcp.project.project import reach
from dbt_bcp.state_diff.grain import (
    Causes,
    Grain,
    Grains,
    Part,
    is_element,
    is_measured,
    is_short,
    tables_in,
    tables_of,
)
from dbt_bcp.state_diff.moved_joins import roots_of

_Asked = frozenset[tuple[Term, int]]  # each condition, and how many tables it reads


class _Demand(NamedTuple):
    """A condition on one row or on several, or a value that is fixed, as `x` is by `x = 'a'`."""

    term: Term
    kind: Literal["row", "rows", "value"]


class Loosening:
    def __init__(self, before: Grains, after: Grains) -> None:
        self._before, self._after = before, after

    def causes(self, base: Grain, head: Grain) -> Causes:
        """Those among the rows of `head`, or behind a grouping by columns that they give."""
        old = (*base.known, *base.merged)
        looked_up = _lookups(base) - _lookups(head)
        grouped_by, found = tables_of(*head.keys), Causes()
        for grain in (head, *head.inner):
            for join in grain.open_joins:
                parts = self._after.at(join.right).parts
                is_seen = grain is head or tables_in(parts) & grouped_by
                is_old = tables_in(parts) <= tables_in(old)
                was_to_one = all(part.term in looked_up for part in parts)
                is_loosened = any(map(self._is_loosened, parts)) and not self._is_as_it_was(join)
                if is_seen and is_old and (is_loosened or was_to_one):
                    found[join] = is_loosened and was_to_one
            for union, part in _read_twice(grain):
                is_new = grain is not head and _count(part, grain.parts) > _count(part, old)
                # A union's branches are often told apart by a constant.
                if is_new or self._is_loosened(part) or set() in self._loosened:
                    found[union] = False
        for part in head.parts:
            if isinstance(part.made_by, Expand) and any(is_element(d.term) for d in self._lost):
                found[part.made_by] = False
        return found

    def _is_loosened(self, part: Part) -> bool:
        """Constant rows are of no table, and neither is a condition on them."""
        return any(tables & part.tables or tables == part.tables for tables in self._loosened)

    def _is_as_it_was(self, join: Join) -> bool:
        """Whether the base had it with the same conditions, so that another join lost one."""
        before, after = self._joins
        asked = _asked_by(join, self._after)
        return after[asked] <= before[asked]

    def _is_moved(self, old: Term, new: Term) -> bool:
        """Whether it compares the same source columns, as after a cast moves to staging."""
        is_alike = old.columns != new.columns and _calls(old)[:1] == _calls(new)[:1]
        return is_alike and roots_of(old, self._before.query) == roots_of(new, self._after.query)

    @cached_property
    def _joins(self) -> list[Counter[_Asked]]:
        return [
            Counter(_asked_by(a, grains) for a in grains.axioms.values() if isinstance(a, Join))
            for grains in (self._before, self._after)
        ]

    @cached_property
    def _loosened(self) -> list[set[str]]:
        """The tables that each lost demand restricted. That of an ON restricts its right side."""
        joined = {
            demand: self._before.joined_tables(axiom)
            for axiom, demand in _demands(self._before)
            if isinstance(axiom, Join)
        }
        return [tables_of(demand.term) | joined.get(demand, set()) for demand in self._lost]

    @cached_property
    def _lost(self) -> list[_Demand]:
        states = self._before, self._after
        before, after = (Counter(demand for _, demand in _demands(each)) for each in states)
        new, equivalents = after - before, self._after.form.equivalents

        def is_lost(term: Term, kind: str) -> bool:
            rivals = [each.term for each in new if each.kind == kind]
            if is_measured(term) or (kind == "row" and equivalents.follows(term, rivals)):
                return False
            if kind == "rows" and any(self._is_moved(term, each) for each in rivals):
                return False
            # `dateadd(...)` in place of `+ interval` is no reason to suspect a join.
            others = (each for each in rivals if each.columns == term.columns)
            unlike = (each for each in others if _calls(each) != _calls(term))
            return all(equivalents.are_comparable(term, each) for each in unlike)

        return [demand for demand in before - after if is_lost(*demand)]


def _calls(term: Term) -> list[str]:
    return [part.op for part in walk(term) if isinstance(part, Call)] if is_short(term) else []


def _asked_by(join: Join, grains: Grains) -> _Asked:
    """Its conditions, and those of all that makes the rows on its right."""
    right = (
        term for axiom in (join.right, *reach([join.right], _sources)) for term in row_terms(axiom)
    )
    terms = (part for term in (*grains.conditions(join), *right) for part in conjuncts(term))
    return frozenset((grains.form.expression(term), len(tables_of(term))) for term in terms)


def _sources(axiom: Axiom) -> tuple[Axiom, ...]:
    if isinstance(axiom, Scan) and axiom.relation.is_inline and axiom.relation.root:
        return (axiom.relation.root,)
    return axiom.inputs


def _lookups(grain: Grain) -> Counter[Term]:
    return Counter(part.term for each in (grain, *grain.inner) for part, _ in each.lookups)


def _count(part: Part, parts: tuple[Part, ...]) -> int:
    return sum(each.term == part.term for each in parts)


def _read_twice(grain: Grain) -> Iterator[tuple[SetOperation, Part]]:
    for part in grain.parts:
        if isinstance(part.brought_by, SetOperation) and _count(part, grain.parts) > 1:
            yield part.brought_by, part


def _demands(grains: Grains) -> Iterator[tuple[Axiom, _Demand]]:
    expression = grains.form.expression
    for axiom in grains.query.relation.axioms:
        if isinstance(axiom, (Filter, Join)):
            for term in conjuncts(axiom.on if isinstance(axiom, Join) else axiom.predicate):
                match term:
                    case Call("EQ", (one, other)) if one.columns.isdisjoint(other.columns):
                        if isinstance(axiom, Join) and not (one.columns and other.columns):
                            yield axiom, _Demand(expression(term), "row")  # it picks the match
                        fixed = (operand for operand in (one, other) if operand.columns)
                        yield from ((axiom, _Demand(expression(each), "value")) for each in fixed)
                    case _ if term.columns:
                        is_of_one_row = len(tables_of(term)) == 1
                        yield axiom, _Demand(expression(term), "row" if is_of_one_row else "rows")
