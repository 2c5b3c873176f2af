"""Every field of an axiom takes part in the normal form, also one that is added later.

The normal form reads some fields in a way of its own, as when it pools the conditions of filters
and inner joins. Those are listed here, and any other is compared as it stands.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields

from dbt_bcp.graph import axioms
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.terms import Term
from dbt_bcp.state_diff.canonical_terms import CanonicalTerms

_STRUCTURE = ("id", "input")
_READ_APART: dict[type[axioms.Axiom], tuple[str, ...]] = {
    axioms.Scan: ("relation",),
    axioms.Values: ("rows",),
    axioms.Projection: ("mappings",),
    axioms.Filter: ("predicate",),
    axioms.Join: ("kind", "left", "right", "on", "is_lateral"),  # its terms show what a side reads
    axioms.Aggregate: ("keys", "measures"),
    axioms.Window: ("column", "function", "partition", "order"),
    axioms.Distinct: ("schema",),
    axioms.SetOperation: ("branches", "schemas", "mappings", "aligned"),
    axioms.Expand: ("name", "arguments", "rows", "is_undeclared_function", "makes"),
    axioms.Spread: ("name", "arguments", "rows", "is_undeclared_function", "makes", "dialect"),
    axioms.Opaque: ("ports", "reason", "is_deliberate", "outer"),  # it is compared by its SQL
}


def other_fields(
    axiom: axioms.Axiom, terms: CanonicalTerms, value: Callable[[Term], Term]
) -> tuple[Term, ...]:
    """One term for each field that is set and not read apart. `value` translates a term."""

    def encoded(item: object) -> Term:
        if isinstance(item, Term):
            return value(item)
        if isinstance(item, Schema):
            return encoded(item.every_column())
        if isinstance(item, (set, frozenset)):
            return terms.set_of(map(encoded, item))
        if isinstance(item, Iterable) and not isinstance(item, str):
            parts = item.items() if isinstance(item, Mapping) else item
            return terms.make("Tuple", *map(encoded, parts))
        return terms.make("Constant", repr(item))

    apart = (*_STRUCTURE, *_READ_APART.get(type(axiom), ()))
    given = ((f.name, getattr(axiom, f.name)) for f in fields(axiom) if f.name not in apart)
    return tuple(terms.make("Field", n, encoded(v)) for n, v in given if v not in (None, ()))
