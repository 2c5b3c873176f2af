"""Functional dependencies: when rows that agree on some terms must agree on others.

Rows that agree on `id + 1` agree on `id`, and all rows `where status = 'paid'` agree on `status`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from dbt_bcp.graph.behaviours import behaviour_of
from dbt_bcp.graph.coercion import bare, is_untyped
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.equality import ignores_spelling, is_pinned_by, keeps_equality
from dbt_bcp.graph.series import day_of, spine_of
from dbt_bcp.graph.terms import TRUE, Call, Column, Literal, Term, Unknown, Variable, rewrite, walk
from dbt_bcp.graph.type_inference import family_of, type_of
from dbt_bcp.rules.nulls import is_never_null, is_strict


def plain_key(
    term: Term, dialect: Dialect, non_null: Collection[Term] = (), is_final: bool = False
) -> Term:
    """Strip the one-to-one functions around a term: rows agree on both, or on neither.

    1.0 and 1.00 differ as text. So the text of a column of unknown type is stripped only once the
    rule `is_final`: until then, the column's definition may yet show its type.
    """
    inner = _injective_argument(term, dialect, non_null)
    if inner is None:
        return term
    is_typed = type_of(inner) is not None or (is_final and isinstance(inner, Column))
    may_print = isinstance(term, Call) and not ignores_spelling(term)
    if may_print and not (is_typed and keeps_equality(term, [inner], dialect)):
        return term
    return plain_key(inner, dialect, non_null, is_final)


def _revealed(term: Term, dialect: Dialect) -> Iterator[Term]:
    """The term, and the parts of it on which rows agree if they agree on it."""
    yield term
    if (inner := _injective_argument(term, dialect, ())) is not None:
        yield from _revealed(inner, dialect)


def _injective_argument(term: Term, dialect: Dialect, non_null: Collection[Term]) -> Term | None:
    """The argument whose distinct values give distinct results."""
    if is_untyped(term):
        return bare(term)
    if behaviour_of(term, dialect).one_to_one:
        varying = [part for part in term.parts if not isinstance(part, Literal)]
        return varying[0] if len(varying) == 1 else None
    if (spine := spine_of(term)) and has_one_value(spine.start):
        has_value = term in non_null or day_of(term) in non_null
        return spine.counter if has_value or _is_present(spine.start, dialect) else None
    match term:
        case Call("Coalesce", (inner, *rest)) if inner in non_null and _same_type(inner, rest):
            return inner
        case Call("Nullif", (inner, Literal())) if term in non_null:
            return inner
        case Call("TryCast", (inner,)) if term in non_null:  # so it did not overflow
            return inner if family_of(inner) == family_of(term) == "integer" else None
    return None


def _is_present(term: Term, dialect: Dialect) -> bool:
    parts_are = is_strict(term, dialect) and all(_is_present(p, dialect) for p in term.parts)
    return parts_are or is_never_null(term, dialect)


def fixed_by(guard: Iterable[Term]) -> set[Term]:
    """The terms that have one value on all rows that pass the guard."""
    fixed: set[Term] = set()
    for conjunct in guard:
        match conjunct:
            case Call("EQ", (term, Literal() | Variable() as constant)):
                if is_pinned_by(
                    term, constant.value if isinstance(constant, Variable) else constant
                ):
                    fixed.add(term)
            case Call("IsNull" | "Not", (term,)):
                fixed.add(term)
            case _ if family_of(conjunct) in (None, "boolean"):  # any number but 0 passes
                fixed.add(conjunct)
    return fixed


def determines(known: Iterable[Term], term: Term, dialect: Dialect) -> bool:
    """Whether rows that agree on `known` agree on `term`."""
    given = {part for each in known for part in _revealed(each, dialect)}
    rest = rewrite(term, lambda part: TRUE if part in given else None)
    return has_one_value(rest) and (term in given or keeps_equality(term, given, dialect))


def has_one_value(term: Term) -> bool:
    """Whether it is the same on every row of a run, as `1` and a literal from `env_var()` are."""
    if term.columns or term.has_subquery:
        return False
    unknowns = (part for part in walk(term) if isinstance(part, Unknown)) if term.unknown else ()
    return all(is_untyped(x) or (x.kind == "environment" and x.never_null) for x in unknowns)


def _same_type(first: Term, others: Iterable[Term]) -> bool:
    return all(isinstance(term, Literal) or type_of(term) == type_of(first) for term in others)
