"""The calls that can raise an error, and conditions that find the rows on which they do."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.syntax import cast
from dbt_bcp.graph.terms import (
    NULL,
    Call,
    Term,
    all_of,
    call,
    is_not_null,
    is_null,
    number,
    string,
)
from dbt_bcp.graph.types import TEXT, SqlType, integer_range
from dbt_bcp.rules.evaluation_order import can_raise, raises_itself
from dbt_bcp.tracing.pins import is_not_true
from dbt_bcp.tracing.probe import measure

Guard = tuple[Term, ...]

DIVISIONS = ("Div", "IntDiv", "Mod")
PARSES = {
    "StrToDate": "a date",
    "StrToTime": "a time",
    **dict.fromkeys(("ParseJSON", "JSONExtract", "JSONExtractScalar"), "JSON"),
}
_OVERFLOWING = ("Add", "Sub", "Mul", "Neg", "Abs")
_HASH = (("this", "constant", "hash"), ("expressions", "many", 1))
_HAVE_TRY = ("duckdb", "trino", "athena", "presto")
_NUMBER = r"^\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)\s*$"
_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_TIME = rf"^\d{{4}}-({_DAY})([ t]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?(z|[+-]\d\d(:\d\d)?)?)?$"
# What PostgreSQL, which has no TRY_CAST, surely reads. It reads dates in many other forms too.
_READABLE = {
    "integer": r"^\s*[+-]?\d+\s*$",
    "decimal": _NUMBER,
    "float": _NUMBER,
    "boolean": r"^\s*(t|tr|tru|true|f|fa|fal|fals|false|y|ye|yes|n|no|on|of|off|1|0)\s*$",
    "date": _TIME,
    "timestamp": _TIME,
}


def is_usual(term: Term) -> bool:
    """Whether it is one of the usual causes of an error: a cast, a division or a parse."""
    return isinstance(term, Call) and term.op in ("Cast", *DIVISIONS, *PARSES)


def is_unusual(term: Term, dialect: Dialect) -> bool:
    """Whether it is any other call on one row's values that may raise, or overflow."""
    if not isinstance(term, Call):
        return False
    kind = getattr(exp, term.op, exp.Expr)
    is_scalar = issubclass(kind, (exp.Func, exp.Binary)) and not issubclass(kind, exp.AggFunc)
    may_raise = term.op in _OVERFLOWING or raises_itself(term, dialect)
    return is_scalar and may_raise and not is_usual(term)


def reached(term: Term, guard: Guard, is_lazy: bool) -> Iterator[tuple[Term, Guard]]:
    """Each of its parts that reads a column, with the conditions under which it is evaluated."""
    op = term.op if isinstance(term, Call) else None
    if term.columns:
        yield term, guard
    for index, part in enumerate(term.parts):
        is_result = op == "Case" and index % 2 == 1
        yield from reached(part, (*guard, term.parts[index - 1]) if is_result else guard, is_lazy)
        if is_result:
            guard = (*guard, is_not_true(term.parts[index - 1]))
        elif op == "Coalesce":
            guard = (*guard, is_null(part))
        elif is_lazy and op in ("And", "Or"):
            guard = (*guard, part if op == "And" else is_not_true(part))


def failing(term: Term, dialect: Dialect) -> Guard | None:
    """TRUE where the call raises and its arguments do not. None if that cannot be asked."""
    has_try = dialect.name in _HAVE_TRY
    if isinstance(term, Call) and term.op == "Cast":
        value, target = term.args[0], term.type
        if target is None or target.family == "text":
            return None
        if dialect.name == "postgres":
            unreadable = _unreadable(term, target)
            return (is_not_null(value), unreadable) if unreadable else None
        # TRY_CAST puts NULL for a bad element of a list, and does not catch its argument's error.
        if not has_try or not (target.element or target.fields or can_raise(value, dialect)):
            return is_not_null(value), is_null(Call("TryCast", term.args, term.form, target))
    if not has_try:
        return None
    computed = (part for part in term.parts if part.columns and part.parts)
    return *(is_not_null(_tried(part, dialect)) for part in computed), is_null(
        _tried(term, dialect)
    )


def forced(term: Term, dialect: Dialect) -> Term:
    """A value that is never NULL, and that the warehouse must compute the term for.

    DuckDB answers `count(a * b)` and `a * b is null` from its statistics, with no overflow.
    """
    return Call("Anonymous", (term,), _HASH) if dialect.name == "duckdb" else is_null(term)


def _tried(term: Term, dialect: Dialect) -> Term:
    """NULL exactly where the term raises."""
    return measure("Try", forced(term, dialect))


def _unreadable(term: Call, target: SqlType) -> Term | None:
    if target.family not in _READABLE:
        return None
    text, pair = cast(term.args[0], TEXT), (("this", "one", 1), ("expression", "one", 1))

    def matches(pattern: str) -> Term:
        return Call("RegexpILike", (text, string(pattern)), pair)

    kind = Call(
        "Anonymous", term.args, (("this", "constant", "pg_typeof"), ("expressions", "many", 1))
    )
    is_text = call("In", cast(kind, TEXT), *map(string, ("text", "character varying", "character")))
    fails = all_of([is_text, call("Not", matches(_READABLE[target.family]))])
    if target.family == "integer":
        bounds, amount = (
            integer_range(target) or range(0),
            cast(text, SqlType("decimal", "DECIMAL")),
        )
        is_outside = call(
            "Or", call("LT", amount, number(bounds.start)), call("GTE", amount, number(bounds.stop))
        )
        return call("Or", fails, call("Case", matches(_NUMBER), is_outside, NULL))
    return fails
