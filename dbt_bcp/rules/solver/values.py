"""Literals as Python values, and what is known of how warehouses read and convert them."""

from __future__ import annotations

import re
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Literal as OneOf

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Call, Literal, Term, number
from dbt_bcp.graph.type_inference import family_of, type_of
from dbt_bcp.graph.types import SqlType

Number = int | Fraction

_NUMBER = re.compile(r"-?(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][-+]?\d{1,2})?", re.ASCII)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?", re.ASCII)
_INTEGER = re.compile(r"0|-?[1-9]\d{0,6}", re.ASCII)
_WORDS = re.compile(r"[^\d\[{(\"\\]*|[A-Za-z]+[_-]?\d{1,3}")
_TRUTHS = {
    word[:length]: truth
    for truth, words in (("true", "true yes on"), ("false", "false no off"))
    for word in words.split()
    for length in range(1, len(word) + 1)
}
_SPECIAL = frozenset(
    {"nan", "inf", "infinity", "epoch", "now", "today", "tomorrow", "yesterday", "allballs", "null"}
)
_INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "MEDIUMINT": 7, "INT": 10, "BIGINT": 19}


@lru_cache(maxsize=4096)
def number_in(term: Term) -> Number | None:
    """The value of a numeric literal."""
    if isinstance(term, Literal) and term.kind == "number" and _NUMBER.fullmatch(term.text):
        return simplest(Fraction(term.text))
    return None


def simplest(value: Number) -> Number:
    """An int where possible, since fractions are slow."""
    return value.numerator if value.denominator == 1 else value


def decimal_literal(value: Number) -> Literal | None:
    """The literal for a number, if a short one is exact.

    >>> decimal_literal(Fraction(-1, 8)).text, decimal_literal(Fraction(1, 3))
    ('-0.125', None)
    """
    for scale in range(13):
        scaled = value * 10**scale
        if scaled.denominator == 1 and abs(scaled) < 10**18:
            return number(format(Decimal(f"{scaled}e-{scale}"), "f"))
    return None


def moment_in(text: str, with_time: bool) -> datetime | None:
    """The value of an ISO date or, if allowed, of a timestamp in whole seconds with no zone."""
    found = _MOMENT.fullmatch(text)
    if found is None or (found[1] and not with_time):
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def cast_moment(term: Term) -> datetime | None:
    """The value of a typed literal, such as `date '2024-01-01'`."""
    if isinstance(term, Call) and term.type and term.type.family in ("date", "timestamp"):
        text, *options = term.args
        if isinstance(text, Literal) and text.kind == "string" and not options:
            return moment_in(text.text, with_time=term.type.family == "timestamp")
    return None


def reading(text: str) -> tuple[str, str]:
    """The kind of value that a string may be coerced to, and which one.

    Strings of one kind differ in every type if their values do. Only text can hold a "word".

    >>> reading("paid"), reading("Y"), reading("7")
    (('word', 'paid'), ('boolean', 'true'), ('integer', '7'))
    """
    folded = text.strip().lower()
    if folded in _TRUTHS:
        return "boolean", _TRUTHS[folded]
    if _INTEGER.fullmatch(text):
        return "integer", text
    if _WORDS.fullmatch(text) and folded.lstrip("+-") not in _SPECIAL:
        return "word", text.rstrip()  # char(n) ignores trailing blanks
    return f"only {text}", text


def truncates(division: Call) -> OneOf["always", "never", "maybe"]:
    """Whether a Div or an IntDiv drops the fraction. `//` may keep that of a non-integer."""
    families = set(map(family_of, division.args))
    if division.op == "Div" and (not division.flag("typed") or families & {"decimal", "float"}):
        return "never"
    return "always" if families == {"integer"} else "maybe"


def quotient_digits(division: Call, dialect: Dialect) -> int | None:
    """The decimals that a division adds before it rounds; None if it does not round to a scale."""
    if family_of(division) in ("integer", "float"):
        return None
    return dialect.quotient_digits


def is_lossless(cast: Call) -> bool:
    """Whether a cast between numbers keeps every value, up to floating-point rounding."""
    source, target = type_of(cast.args[0]), cast.type
    if source is None or target is None or not source.is_number or len(cast.args) > 1:
        return False
    if target.name == "DOUBLE":
        return source.family != "float" or source.name == "DOUBLE"
    old, new = _digits(source), _digits(target)
    # A computed integer's width is approximate, and a narrow cast may turn overflow into NULL.
    if old is None or new is None or (new[0] < 19 and isinstance(cast.args[0], Call)):
        return False
    # Snowflake's catalog says NUMBER whatever the scale, and that is read as a scale of 0.
    if source.family == "decimal" and old[1] == 0:
        return False
    return new[0] >= old[0] and new[1] >= old[1]


def _digits(kind: SqlType) -> tuple[int, int] | None:
    """How many digits it holds before and after the point."""
    if kind.name in _INTEGER_DIGITS:
        return _INTEGER_DIGITS[kind.name], 0
    if kind.name == "DECIMAL" and len(kind.parameters) == 2:
        precision, scale = kind.parameters
        return precision - scale, scale
    return None
