"""Conditions that mean the same before and after a grouping, a window or a union.

The normal form keeps each as late as it can stand, so that a filter may move upstream:

    select k, sum(x) from t where k > 0 group by k     has the rows of     ... having k > 0
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from dbt_bcp.graph.axioms import SetOperation
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import NULL, Call, Literal, Term, Unknown, walk
from dbt_bcp.graph.type_inference import is_quoted, type_of
from dbt_bcp.state_diff.canonical_terms import IN_CONTEXT, CanonicalTerms

_TIME_OF_DAY = re.compile(r"\d[ T]\d\d?:\d\d")


@dataclass(frozen=True)
class RowSource:
    """The rows of `source` on which all the `conditions` hold, in whichever clause they stand."""

    source: Term
    conditions: frozenset[Term] = frozenset()

    def without(self, conditions: Collection[Term]) -> RowSource:
        return RowSource(self.source, self.conditions.difference(conditions))


def restated(term: Term, values: Mapping[Term, Term], terms: CanonicalTerms) -> Term | None:
    """The term with each of the `values` replaced. None, if it reads anything else of a row."""
    done: dict[Term, Term | None] = {}

    def visit(part: Term) -> Term | None:
        if _is_constant(part) or part in values:
            return part if _is_constant(part) else values[part]
        if part not in done and isinstance(part, Call) and part.op != IN_CONTEXT:
            found = tuple(filter(None, map(visit, part.args)))
            done[part] = terms.one(part.with_parts(found)) if len(found) == len(part.args) else None
        return done.get(part)

    return visit(term)


def _is_constant(term: Term) -> bool:
    is_of_the_run = isinstance(term, Unknown) and term.kind == "environment" and not term.args
    return is_of_the_run or isinstance(term, Literal)


def may_cut_a_time(condition: Term, union: SetOperation) -> bool:
    """Whether it compares '2024-01-03 10:00' with a column of the union that may be a date.

    In that branch the literal would be a date too, and after the union it may be a timestamp.
    """
    texts = (part.text for part in walk(condition) if isinstance(part, Literal))
    given = (mapping[column.name] for column in condition.columns for mapping in union.mappings)
    return any(map(_TIME_OF_DAY.search, texts)) and not all(map(type_of, given))


def has_free_order(union: SetOperation, dialect: Dialect) -> bool:
    """Whether its branches give the same columns in any order."""
    if union.kind != "union" or any(schema.is_open for schema in union.schemas):
        return False
    for name in union.mappings[0]:
        given = [mapping[name] for mapping in union.mappings]
        typed = [term for term in given if term != NULL and not is_quoted(term)]
        kinds = set(filter(None, map(type_of, typed)))
        if len({kind.is_number or kind.family for kind in kinds}) > 1:
            return False
        if not union.names_fields_alike(name):
            return False
        if dialect.types_unions_in_pairs and typed and not {*given[:2]} & {*typed}:
            return False
    return True
