"""When rows that agree on some terms must agree on others."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from dbt_bcp.graph.terms import TRUE, Call, Literal, Term, Unknown, Variable, rewrite, walk
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import SqlType
from dbt_bcp.rules.nulls import number_of


def injective_core(term: Term, non_null: Collection[Term] = ()) -> Term:
    """Strip the one-to-one functions around a term: rows agree on both, or on neither."""
    match term:
        case Call("Neg", (inner,)):
            return injective_core(inner, non_null)
        case Call("Add" | "Sub" | "Mul" as op, (a, b)):
            for inner, constant in ((a, number_of(b)), (b, number_of(a))):
                if constant is not None and (constant or op != "Mul"):
                    return injective_core(inner, non_null)
        case Call("DPipe", (inner, Literal("string")) | (Literal("string"), inner)):
            return injective_core(inner, non_null)
        case Call("Cast" | "TryCast", (inner,)) if _is_lossless(type_of(inner), term.type):
            return injective_core(inner, non_null)
        case Call("Coalesce", (inner, *rest)) if inner in non_null and _same_type(inner, rest):
            return injective_core(inner, non_null)
        case Call("Nullif", (inner, Literal())) if term in non_null:
            return injective_core(inner, non_null)
    return term


def fixed_by(guard: Iterable[Term]) -> set[Term]:
    """The terms that have one value on all rows that pass the guard."""
    fixed: set[Term] = set()
    for conjunct in guard:
        match conjunct:
            case Call("EQ", (term, Literal() | Variable() as constant)):
                literal = constant.value if isinstance(constant, Variable) else constant
                kind = type_of(term)
                # '1' and '01' both equal 1.
                if literal.kind == "string" or kind is None or kind.family != "text":
                    fixed.add(term)
            case Call("IsNull", (term,)):
                fixed.add(term)
            case _:
                fixed.add(conjunct.parts[0] if _is_negation(conjunct) else conjunct)
    return fixed


def determines(known: Iterable[Term], term: Term) -> bool:
    """Whether rows that agree on `known` agree on `term`."""
    given = {*known}
    if injective_core(term) in given:
        return True
    rest = rewrite(term, lambda part: TRUE if part in given else None)
    return is_constant(rest)


def is_constant(term: Term) -> bool:
    """Whether it has one value in a run. A literal from the environment has, whatever it is."""
    if term.columns or term.has_subquery:
        return False
    unknowns = (part for part in walk(term) if isinstance(part, Unknown)) if term.unknown else ()
    return all(part.kind == "environment" and part.never_null for part in unknowns)


def _is_negation(term: Term) -> bool:
    return isinstance(term, Call) and term.op == "Not"


def _same_type(first: Term, others: Iterable[Term]) -> bool:
    return all(isinstance(term, Literal) or type_of(term) == type_of(first) for term in others)


def _is_lossless(source: SqlType | None, target: SqlType | None) -> bool:
    if target is None:
        return False
    if target.family == "text" and not target.parameters:
        is_padded = target.name in ("CHAR", "NCHAR", "BPCHAR")
        return not is_padded and (source is None or source.family not in ("float", "variant"))
    if source is None:
        return False
    if source.family == "integer":  # an overflow is an error, not a collision
        return target.family in ("integer", "decimal")
    return source == target or (source.family, target.family) == ("date", "timestamp")


def is_interchangeable(one: Term, other: Term) -> bool:
    """Whether `one = other` makes them the same value: 1 equals both '1' and '01'."""
    kinds = type_of(one), type_of(other)
    return kinds[0] is None or kinds[1] is None or kinds[0].family == kinds[1].family
