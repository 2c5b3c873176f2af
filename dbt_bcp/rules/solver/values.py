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
from dbt_bcp.graph.types import keeps_value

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


def coercion_of(text: str) -> tuple[str, str]:
    """The kind of value that a string may be coerced to, and which one.

    Strings of one kind differ in every type if their values do. Only text can hold a "word".

    >>> coercion_of("paid"), coercion_of("Y"), coercion_of("7")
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


def cast_keeps_value(cast: Call) -> bool:
    operand, *options = cast.args
    return not options and keeps_value(type_of(operand), cast.type, isinstance(operand, Call))
