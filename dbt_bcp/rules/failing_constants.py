"""Constants that are an error, which a warehouse may compute before it reads any row.

A model may cast `code` only where it is all digits. On the branch of a union that gives 'n/a' for
`code`, the rule holds `cast('n/a' as int)`, and no CASE protects that.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from uuid import UUID

from dbt_bcp.graph.signatures import number_of
from dbt_bcp.graph.terms import Call, Literal, Term
from dbt_bcp.graph.types import DATE, SqlType

_DIVISIONS = ("Div", "IntDiv", "Mod")
_PARSE_TIMES = ("Date", "Datetime", "Timestamp", "StrToDate", "StrToTime", "TsOrDsToDate")
_HAND_ON = ("Cast", "Coalesce", "Trim", "Lower", "Upper")
_TIME_WORDS = ("epoch", "infinity", "-infinity")
_BOOLEAN_WORDS = ("true", "false", "t", "f", "yes", "no", "y", "n", "on", "off", "1", "0")


@lru_cache(maxsize=1 << 14)
def has_failing_constant(term: Term) -> bool:
    """Whether it divides by a literal 0, or converts a string that is no value of the new type.

    >>> from dbt_bcp.graph.syntax import cast
    >>> from dbt_bcp.graph.terms import string
    >>> [has_failing_constant(cast(string(text), DATE)) for text in ("2024-05-01", "unknown")]
    [False, True]
    """
    return _fails_itself(term) or any(map(has_failing_constant, term.parts))


def _fails_itself(term: Term) -> bool:
    if not isinstance(term, Call) or not term.args or term.columns or term.flag("safe"):
        return False
    if term.op in _DIVISIONS:
        return any(number_of(literal) == 0 for literal in _literals(term.args[1]))
    target = term.type if term.op == "Cast" else DATE if term.op in _PARSE_TIMES else None
    texts = (literal.text for literal in _literals(term.args[0]) if literal.kind == "string")
    return target is not None and not all(_is_value(text.strip().lower(), target) for text in texts)


def _literals(term: Term) -> Iterator[Literal]:
    """Those whose value it may have."""
    if isinstance(term, Literal):
        yield term
    elif isinstance(term, Call) and term.op in _HAND_ON:
        for arg in term.args:
            yield from _literals(arg)


def _is_value(text: str, kind: SqlType) -> bool:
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
