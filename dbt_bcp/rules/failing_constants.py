"""Constants that may be an error, which a warehouse may compute before it reads any row.

A model may cast `code` only where it is all digits. On the branch of a union that gives 'n/a' for
`code`, the rule holds `cast('n/a' as int)`, and no CASE protects that.

The warehouse has accepted a constant that the SQL itself holds, such as `sqrt(10)`.
One that a step makes, by putting a value in a column's place, is trusted only if it cannot fail.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from uuid import UUID

from dbt_bcp.graph.behaviours import behaviour_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.documents import PATHS
from dbt_bcp.graph.terms import Call, Literal, Term, Variable, number, rewrite
from dbt_bcp.graph.type_inference import family_of, is_quoted, results_of
from dbt_bcp.graph.types import DATE, SqlType
from dbt_bcp.rules.solver.evaluation import OPEN, Value, evaluate
from dbt_bcp.rules.solver.values import moment_in, number_in

_NONE = frozenset[Call]()
_DIVISIONS = ("Div", "IntDiv", "Mod")
_PARSE_TIMES = ("Date", "Datetime", "Timestamp", "StrToDate", "StrToTime", "TsOrDsToDate")
_TIME_WORDS = ("epoch", "infinity", "-infinity")
_EMPTY_DOCUMENTS = ("{}", "[]")
_BOOLEAN_WORDS = ("true", "false", "t", "f", "yes", "no", "y", "n", "on", "off", "1", "0")


def has_failing_constant(term: Term, earlier: Sequence[Term], dialect: Dialect) -> bool:
    """Whether a constant in it fails, or may fail and read a column in the `earlier` terms.

    >>> from dbt_bcp.graph.dialects import STANDARD
    >>> from dbt_bcp.graph.terms import ROW, Column, call
    >>> of_column, of_zero = call("Ln", Column(ROW, "x")), call("Ln", number(0))
    >>> [has_failing_constant(of_zero, [before], STANDARD) for before in (of_column, of_zero)]
    [True, False]
    """
    if not (doubtful := _doubtful_constants(term, dialect)):
        return False
    return any(_fails(call, dialect) or _is_new(call, earlier) for call in doubtful)


def _is_new(constant: Call, earlier: Sequence[Term]) -> bool:
    """Whether a step may have made it, out of a like call that read a column."""
    alike = [call for term in earlier for call in _calls_in(term, constant.op)]
    varies = (call.form == constant.form and not _may_fold(call) for call in alike)
    return constant not in alike and any(varies)


@lru_cache(maxsize=1 << 15)
def _calls_in(term: Term, op: str) -> frozenset[Call]:
    below = _NONE.union(*[_calls_in(part, op) for part in term.parts])
    return below | {term} if isinstance(term, Call) and term.op == op else below


@lru_cache(maxsize=1 << 14)
def _doubtful_constants(term: Term, dialect: Dialect) -> frozenset[Call]:
    below = _NONE.union(*[_doubtful_constants(part, dialect) for part in term.parts if part.parts])
    if isinstance(term, Call) and _may_fold(term) and not _cannot_fail(term, dialect):
        return below | {term}
    return below


@lru_cache(maxsize=1 << 15)
def _may_fold(term: Term) -> bool:
    """Whether a warehouse may know its value without a row, as of `coalesce('n/a', code)`."""
    match term:
        case Call("Case", (when, *_)):
            return _may_fold(when) and any(map(_may_fold, results_of(term)))
        case Call("Coalesce", (first, *_)):
            return _may_fold(first)
        case Call("And" | "Or", args):
            return any(map(_may_fold, args))
        case Call():
            return all(map(_may_fold, term.args))
    return isinstance(term, (Literal, Variable))


def _cannot_fail(call: Call, dialect: Dialect) -> bool:
    if not behaviour_of(call, dialect).raises:
        return True
    values = [_value(arg, dialect) for arg in call.args]
    if call.op in _DIVISIONS:
        return values[1] is not OPEN and values[1] != 0
    if None in values or (call.op in PATHS and values[0] in _EMPTY_DOCUMENTS):
        return True
    if (target := _target(call)) and len(values) == 1:
        return _converts(values[0], target)
    return _value(call, dialect) is not OPEN


@lru_cache(maxsize=1 << 12)
def _fails(call: Call, dialect: Dialect) -> bool:
    """Whether it divides by 0, or converts a string that is no value of the new type."""
    if call.op in _DIVISIONS:
        return bool(_value(call.args[1], dialect) == 0)
    target = _target(call)
    text = _value(call.args[0], dialect) if target and call.args else None
    return bool(target and isinstance(text, str) and not _may_convert(text.strip().lower(), target))


def _target(call: Call) -> SqlType | None:
    return call.type if call.op == "Cast" else DATE if call.op in _PARSE_TIMES else None


def _value(term: Term, dialect: Dialect) -> Value:
    return evaluate(rewrite(term, _typed_literal), {}, dialect)


def _typed_literal(term: Term) -> Term | None:
    """The literal in a cast that only gives it a type, as in `cast('n/a' as text)`."""
    match term:
        case Call("Cast", (operand,), type=SqlType() as kind):
            inner = rewrite(operand, _typed_literal)
            is_text = is_quoted(inner) and kind.family == "text" and not kind.parameters
            is_whole = isinstance(inner, Literal) and family_of(inner) == "integer"
            return inner if is_text or (is_whole and kind.is_number) else term.with_parts((inner,))
    return None


def _converts(value: Value, kind: SqlType) -> bool:
    """Whether every warehouse reads it as a value of that type, overflow aside."""
    if not isinstance(value, str):
        return value is not OPEN and kind.is_time == isinstance(value, datetime)
    if kind.is_time:
        return moment_in(value, with_time=kind.family == "timestamp") is not None
    if kind.is_number:
        is_whole = value.removeprefix("-").isdecimal()
        return number_in(number(value)) is not None and (is_whole or kind.family != "integer")
    if kind.family == "variant":
        return value in _EMPTY_DOCUMENTS
    return kind.family == "text" or (kind.family == "boolean" and value in ("true", "false"))


def _may_convert(text: str, kind: SqlType) -> bool:
    """Whether some warehouse does."""
    if kind.is_time:  # in any format, a date has a year, and 0000-00-00 is none
        digits = "".join(filter(str.isdecimal, text))
        return text in _TIME_WORDS or (len(digits) >= len("yyyy") and bool(digits.strip("0")))
    if kind.family == "boolean":
        return text in _BOOLEAN_WORDS
    parse = {"integer": int, "decimal": float, "float": float}.get(kind.family, str)
    try:
        (UUID if kind.name == "UUID" else parse)(text)
    except ValueError:
        return False
    return True
