"""Functional dependencies, for keys that cover only some of what a GROUP BY or DISTINCT compares.

    select c.id, c.name, count(*) from orders o join customers c on ... group by 1, 2

has one row for each `id` if `id` determines `name`, and it does if it is unique in customers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, product

from dbt_bcp.graph.axioms import Axiom, Distinct, Filter, Join, Project, Scan, Sort
from dbt_bcp.graph.terms import Column, Term, all_of, columns_in_order, conjuncts, substitute
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.propagation.steps.step import Branch, Goal, Step
from dbt_bcp.rules.keys import determines, injective_core, is_interchangeable
from dbt_bcp.rules.rule import KeyRule

_MOST_WAYS = 4
Terms = Sequence[Term]
Keys = tuple[Goal, ...]  # if all of these hold, so does the dependency


def determined(axiom: Axiom, known: Terms, terms: Terms, note: str, loss: str) -> Iterator[Step]:
    """Steps that show that rows of `axiom` which agree on `known` agree on `terms`."""
    for keys in islice(_ways(axiom, known, terms), _MOST_WAYS):
        yield Step(tuple(Branch(goal, "proof", loss) for goal in keys), True, note)


def _ways(axiom: Axiom, known: Terms, terms: Terms) -> Iterator[Keys]:
    known = [*dict.fromkeys([*known, *map(injective_core, known)])]
    terms = [term for term in terms if not determines(known, term)]
    if not terms:
        yield ()
        return
    if not any(term.unknown for term in terms):
        yield from islice(_below(axiom, known, terms), _MOST_WAYS - 1)
    yield (Goal(axiom, KeyRule(tuple(term for term in known if not term.unknown))),)


def _below(axiom: Axiom, known: Terms, terms: Terms) -> Iterator[Keys]:
    def through(port: Axiom, value_of: Callable[[Column], Term]) -> Iterator[Keys]:
        def mapped(found: Terms) -> Terms:
            return [
                substitute(t, lambda c: value_of(c) if c.owner == axiom.id else c) for t in found
            ]

        return _ways(port, mapped(known), mapped(terms))

    if isinstance(axiom, Project):
        yield from through(axiom.input, lambda column: axiom.mappings[column.name])
    elif isinstance(axiom, Scan) and not axiom.relation.is_node and axiom.relation.root:
        yield from through(axiom.relation.root, axiom.column)
    elif isinstance(axiom, (Filter, Sort, Distinct)):
        yield from _ways(axiom.input, known, terms)
    elif isinstance(axiom, Join) and axiom.kind != "full" and not axiom.is_lateral:
        yield from _across(axiom, known, terms)


def _across(join: Join, known: Terms, terms: Terms) -> Iterator[Keys]:
    left, on = Side(join.left, join.right), conjuncts(join.on)
    right, is_outer = left.swapped(), join.kind == "left"

    def given(side: Side, more: Iterable[Term] = ()) -> list[Term]:
        pairs = side.equalities(on) if join.kind == "inner" else []
        equal = [a for a, b in pairs if is_interchangeable(a, b) and determines(known, b)]
        return [*filter(side.only_own, known), *equal, *more]

    def needed(side: Side, found: Terms) -> list[Term]:
        return [*filter(side.own.reads, columns_in_order(*found))]

    if any(term.has_subquery for term in (*terms, *on)) or all_of(on).unknown:
        return
    if not is_outer or not needed(right, terms):
        ways = [_ways(side.own, given(side), needed(side, terms)) for side in (left, right)]
        yield from (first + second for first, second in product(*map(list, ways)))
    if needed(right, terms):
        # Equal left rows have the same partners, and those agree on what the ON compares.
        matched = [a for a, b in right.equalities(on) if is_interchangeable(a, b)]
        ways = [
            _ways(join.left, given(left), needed(left, [*terms, *on])),
            _ways(join.right, matched, needed(right, terms)),
        ]
        yield from (first + second for first, second in product(*map(list, ways)))
