"""When a term is NULL: the `nulls` column of the table of operators, applied in a dialect."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import Call, Exists, Literal, Subquery, Term, Unknown, Variable
from dbt_bcp.graph.type_inference import family_of, type_of

_JSON = ("JSON", "Parse", "Bracket", "Dot", "GetExtract")


def is_never_null(term: Term) -> bool:
    if isinstance(term, Call):
        nulls = operator_of(term).nulls
        if nulls == "concat_ws" and term.flag("coalesce"):
            return is_never_null(term.args[0])
        return nulls == "never" or (nulls == "concat" and bool(term.flag("coalesce")))
    if isinstance(term, Unknown):
        return term.never_null
    if isinstance(term, Literal):
        return term.kind != "null"
    return isinstance(term, (Exists, Subquery, Variable))


def passes_null(term: Term, dialect: Dialect) -> bool:
    """Whether it is NULL whenever one of its arguments is."""
    return isinstance(term, Call) and (
        operator_of(term).nulls in ("passes", "division", "cast") or is_strict(term, dialect)
    )


def is_strict(term: Term, dialect: Dialect) -> bool:
    """Whether it is NULL exactly when one of its arguments is."""
    if isinstance(term, Unknown):
        return term.kind == "coercion"
    if not isinstance(term, Call):
        return False
    match operator_of(term).nulls:
        case "any":
            return True
        case "division":
            return bool(number_of(term.args[1]))
        case "extreme":
            return dialect.extremes_skip_nulls is False
        case _ if dialect.empty_string_is_null:
            return False
        case "cast":
            return _cast_is_strict(term, dialect)
        case "pipes":
            return not any(map(_may_be_array, term.args))
        case "concat":
            return not term.flag("coalesce")
        case nulls:
            return nulls == "text"


def skips_nulls(term: Term, dialect: Dialect) -> bool:
    """Whether it is NULL exactly when all its arguments are."""
    nulls = operator_of(term).nulls
    return nulls == "all" or (nulls == "extreme" and dialect.extremes_skip_nulls is True)


def non_null_when_true(term: Term, dialect: Dialect) -> Iterator[Term]:
    """Terms that cannot be NULL on a row that makes this conjunct TRUE."""
    match term:
        case Call("Not", (Call("IsNull", (subject,)),)):
            yield from _non_null_with(subject, dialect)
        case Call("In", (subject, *_)) | Call("Not", (Call("In", (subject, *_)),)):
            yield from _non_null_with(subject, dialect)
        case _:
            yield from _non_null_with(term, dialect)


def _non_null_with(term: Term, dialect: Dialect) -> Iterator[Term]:
    yield term
    if passes_null(term, dialect):
        for part in term.parts:
            yield from _non_null_with(part, dialect)


def number_of(term: Term) -> Decimal | None:
    if isinstance(term, Literal) and term.kind == "number":
        try:
            return Decimal(term.text)
        except InvalidOperation:
            return None
    return None


def _cast_is_strict(cast: Call, dialect: Dialect) -> bool:
    operand, target = cast.args[0], cast.type
    is_json = isinstance(operand, Call) and operand.op.startswith(_JSON)
    if target is None or is_json or family_of(operand) == "variant":
        return False  # JSON's null casts to SQL's
    if cast.op == "Cast" and not dialect.lenient_casts:
        return True
    return target.family == "text" or type_of(operand) == target


def _may_be_array(term: Term) -> bool:
    """PostgreSQL and DuckDB skip a NULL when they concatenate arrays."""
    makes_array = isinstance(term, Call) and term.op.startswith(("Array", "Split"))
    return makes_array or family_of(term) == "other"
