"""Functional dependencies: when rows that agree on some terms must agree on others.

Rows that agree on `id + 1` agree on `id`, and all rows `where status = 'paid'` agree on `status`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from dbt_bcp.graph.behaviours import behaviour_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import TRUE, Call, Literal, Term, Unknown, Variable, rewrite, walk
from dbt_bcp.graph.type_inference import family_of, type_of


def injective_core(term: Term, dialect: Dialect, non_null: Collection[Term] = ()) -> Term:
    """Strip the one-to-one functions around a term: rows agree on both, or on neither."""
    inner = _injective_argument(term, dialect, non_null)
    return term if inner is None else injective_core(inner, dialect, non_null)


def _injective_argument(term: Term, dialect: Dialect, non_null: Collection[Term]) -> Term | None:
    if behaviour_of(term, dialect).one_to_one:
        varying = [part for part in term.parts if not isinstance(part, Literal)]
        return varying[0] if len(varying) == 1 else None
    match term:
        case Call("Coalesce", (inner, *rest)) if inner in non_null and _same_type(inner, rest):
            return inner
        case Call("Nullif", (inner, Literal())) if term in non_null:
            return inner
    return None


def fixed_by(guard: Iterable[Term]) -> set[Term]:
    """The terms that have one value on all rows that pass the guard."""
    fixed: set[Term] = set()
    for conjunct in guard:
        match conjunct:
            case Call("EQ", (term, Literal() | Variable() as constant)):
                literal = constant.value if isinstance(constant, Variable) else constant
                # '1' and '01' both equal 1.
                if literal.kind == "string" or family_of(term) != "text":
                    fixed.add(term)
            case Call("IsNull" | "Not", (term,)):
                fixed.add(term)
            case _:
                fixed.add(conjunct)
    return fixed


def determines(known: Iterable[Term], term: Term, dialect: Dialect) -> bool:
    """Whether rows that agree on `known` agree on `term`."""
    given = {*known}
    if injective_core(term, dialect) in given:
        return True
    return has_one_value(rewrite(term, lambda part: TRUE if part in given else None))


def has_one_value(term: Term) -> bool:
    """Whether it is the same on every row of a run, as `1` and a literal from `env_var()` are."""
    if term.columns or term.has_subquery:
        return False
    unknowns = (part for part in walk(term) if isinstance(part, Unknown)) if term.unknown else ()
    return all(part.kind == "environment" and part.never_null for part in unknowns)


def _same_type(first: Term, others: Iterable[Term]) -> bool:
    return all(isinstance(term, Literal) or type_of(term) == type_of(first) for term in others)


def is_interchangeable(one: Term, other: Term) -> bool:
    """Whether `one = other` makes them the same value: 1 equals both '1' and '01'."""
    return len({family_of(one), family_of(other)} - {None}) < 2
