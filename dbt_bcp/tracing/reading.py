"""What a term reads, also from inside its subqueries, and whether it can be moved."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator

from dbt_bcp.graph.axioms import Axiom, Scan, SetOperation, Values
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Column, Subquery, Term, Unknown, substitute, unknowns, walk


def plans_in(term: Term) -> Iterator[Axiom]:
    """The plans of its subqueries."""
    for part in walk(term) if term.unknown or term.has_subquery else ():
        if isinstance(part, (Subquery, Unknown)) and part.plan:
            yield part.plan


def columns_of(*terms: Term) -> tuple[Column, ...]:
    """The columns that they read of the rows around them, in the order written."""
    found: dict[Column, None] = {}
    for term in terms:
        plans = list(plans_in(term))
        inner = {owner for plan in plans for owner in plan.owners}
        columns = [part for part in walk(term) if isinstance(part, Column)]
        columns += (column for plan in plans for column in outer_columns(plan))
        found.update((column, None) for column in columns if column.owner not in inner)
    return tuple(found)


def outer_columns(plan: Axiom) -> tuple[Column, ...]:
    """What a correlated plan reads of the query around it."""
    below, terms = plan.inputs, terms_of(plan)
    if isinstance(plan, Scan) and plan.relation.kind == "subquery" and plan.relation.root:
        below = (plan.relation.root,)
    elif isinstance(plan, Values):
        terms = tuple(term for row in plan.rows for term in row.values())
    read = (*columns_of(*terms), *(column for port in below for column in outer_columns(port)))
    return tuple(dict.fromkeys(column for column in read if column.owner not in plan.owners))


def columns_from(axiom: Axiom, terms: Iterable[Term]) -> tuple[Column, ...]:
    """Those of their columns that the axiom puts out."""
    return tuple(column for column in columns_of(*terms) if column.owner in axiom.owners)


def reads_only(axiom: Axiom, term: Term) -> bool:
    return all(column.owner in axiom.owners for column in columns_of(term))


def may_expand(term: Term, dialect: Dialect) -> bool:
    """Whether it may give several rows, and so can stand only in a select list."""
    is_undeclared = dialect.select_list_expands and unknowns(term, "function")
    return bool(is_undeclared or unknowns(term, "expansion"))


def is_movable(term: Term, dialect: Dialect) -> bool:
    """Whether it can be a condition on any rows that have its columns."""
    return not any(plans_in(term)) and not may_expand(term, dialect)


def as_query(scan: Scan) -> Scan:
    """The same columns, from a model's SQL rather than from its table or view."""
    return Scan(scan.id, dataclasses.replace(scan.relation, kind="subquery"))


def defined_by(axiom: Axiom, term: Term) -> Term:
    """The term, with the axiom's own columns replaced by what they stand for."""
    return substitute(term, lambda c: axiom.definition(c) if c.owner == axiom.id else None)


def in_branch(axiom: SetOperation, port: int, term: Term) -> Term:
    """Likewise, by what one branch gives for them."""
    return substitute(term, lambda c: axiom.column(port, c) if c.owner == axiom.id else None)
