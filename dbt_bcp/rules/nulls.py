"""How operators treat NULL."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Call, Exists, Literal, Subquery, Term, Unknown, Variable
from dbt_bcp.graph.type_inference import type_of

COMPARISONS = frozenset({"EQ", "NEQ", "LT", "LTE", "GT", "GTE"})

_ARITHMETIC = frozenset("Add Sub Mul Neg Abs Sign Floor Ceil Round Not".split())  # noqa: SIM905
_TEXT_AND_TIME = frozenset(
    """Lower Upper Initcap Trim Length Replace Reverse Left Right Substring DPipe Like ILike
    StartsWith EndsWith RegexpLike RegexpFullMatch MD5 MD5Digest SHA SHA2 Hex LowerHex
    FarmFingerprint Interval Extract Year Quarter Month Week Day DateTrunc TimestampTrunc
    DatetimeTrunc DateAdd DateSub DatetimeAdd DatetimeSub TimestampAdd TimestampSub DateDiff
    DatetimeDiff TimestampDiff LastDay AtTimeZone ConvertTimezone""".split()  # noqa: SIM905
)
# NULL for a NULL argument, and for some others too.
_PARTIAL = frozenset(
    """Div IntDiv Mod Cast TryCast SafeDivide Sqrt Ln Log Pow Date TsOrDsToDate TsOrDsAdd StrToDate
    StrToTime TimeToStr UnixToTime SplitPart RegexpExtract""".split()  # noqa: SIM905
)
_NEVER_NULL = frozenset({"IsNull", "NullSafeEQ"})
_JSON = ("JSON", "Parse", "Bracket", "Dot", "GetExtract")


def is_never_null(term: Term) -> bool:
    if isinstance(term, Call) and term.op == "ConcatWs" and term.flag("coalesce"):
        return is_never_null(term.args[0])
    if isinstance(term, Call):
        return term.op in _NEVER_NULL or (term.op == "Concat" and bool(term.flag("coalesce")))
    if isinstance(term, Unknown):
        return term.never_null
    if isinstance(term, Literal):
        return term.kind != "null"
    return isinstance(term, (Exists, Subquery, Variable))


def passes_null(term: Term, dialect: Dialect) -> bool:
    """Whether it is NULL whenever one of its arguments is."""
    return isinstance(term, Call) and (term.op in _PARTIAL or is_strict(term, dialect))


def is_strict(term: Term, dialect: Dialect) -> bool:
    """Whether it is NULL exactly when one of its arguments is."""
    if isinstance(term, Unknown):
        return term.kind == "coercion"
    if not isinstance(term, Call):
        return False
    if term.op in COMPARISONS or term.op in _ARITHMETIC:
        return True
    if term.op in ("Div", "IntDiv", "Mod"):
        return bool(number_of(term.args[1]))
    if term.op in ("Greatest", "Least"):
        return dialect.extremes_skip_nulls is False
    if dialect.empty_string_is_null:
        return False
    if term.op in ("Cast", "TryCast"):
        return _cast_is_strict(term, dialect)
    if term.op == "DPipe" and any(_may_be_array(arg) for arg in term.args):
        return False
    return term.op in _TEXT_AND_TIME or (term.op == "Concat" and not term.flag("coalesce"))


def skips_nulls(term: Term, dialect: Dialect) -> bool:
    """Whether it is NULL exactly when all its arguments are."""
    if not isinstance(term, Call):
        return False
    is_extreme = term.op in ("Greatest", "Least") and dialect.extremes_skip_nulls is True
    return term.op == "Coalesce" or is_extreme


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
    source = type_of(operand)
    is_json = isinstance(operand, Call) and operand.op.startswith(_JSON)
    if target is None or is_json or (source is not None and source.family == "variant"):
        return False  # JSON's null casts to SQL's
    if cast.op == "Cast" and not dialect.lenient_casts:
        return True
    return target.family == "text" or source == target


def _may_be_array(term: Term) -> bool:
    """PostgreSQL and DuckDB skip a NULL when they concatenate arrays."""
    kind = type_of(term)
    is_listed = isinstance(term, Call) and term.op.startswith(("Array", "Split"))
    return is_listed or (kind is not None and kind.family == "other")
