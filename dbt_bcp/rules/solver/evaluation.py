"""The value of a term on a row, in SQL's three-valued logic."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from fractions import Fraction
from typing import Any, Final

from dbt_bcp.graph.dialects import STANDARD, Dialect
from dbt_bcp.graph.operators import ARITHMETIC, COMPARISONS
from dbt_bcp.graph.terms import TRUE, Call, Column, Literal, Term, Variable
from dbt_bcp.graph.type_inference import family_of
from dbt_bcp.rules.nulls import nulls_of
from dbt_bcp.rules.solver.values import (
    cast_keeps_value,
    cast_moment,
    moment_in,
    number_in,
    truncates,
)

Value = Any
"""None for NULL, a bool, an int, a Fraction, a str, a datetime, or OPEN."""

OPEN: Final = object()
"""The value depends on a column that the row lacks, or on the warehouse."""

_NUMBERS = (int, Fraction, bool)
_ON_NUMBERS: Mapping[str, Callable[..., Value]] = {
    **ARITHMETIC,
    "Neg": operator.neg,
    "Abs": abs,
    "Greatest": lambda *values: max(values),
    "Least": lambda *values: min(values),
    "Mod": lambda a, b: a % b if a >= 0 and b > 0 else OPEN,
    "Whole": math.trunc,  # Whole and Ratio are no SQL: `encoding.py` makes them
    "Ratio": Fraction,
}
_ON_ONE_NUMBER: Mapping[str, Callable[..., Value]] = {"Floor": math.floor, "Ceil": math.ceil}
_ON_ONE_STRING: Mapping[str, Callable[[str], Value]] = {
    "Lower": str.lower,
    "Upper": str.upper,
    "Length": lambda text: len(text) if text == text.rstrip() else OPEN,
    "Trim": lambda text: text if text == text.strip() else OPEN,
}


def evaluate(term: Term, row: Mapping[Column, Value], dialect: Dialect = STANDARD) -> Value:
    if isinstance(term, Column):
        return row.get(term, OPEN)
    if isinstance(term, Call):
        return _call(term, row, dialect)
    if isinstance(term, Variable):
        return evaluate(term.value, row, dialect)
    if not isinstance(term, Literal):
        return OPEN
    if term.kind == "number":
        value = number_in(term)
        return OPEN if value is None else value
    return term.text if term.kind == "string" else None if term.kind == "null" else term == TRUE


def _call(term: Call, row: Mapping[Column, Value], dialect: Dialect) -> Value:
    op = term.op
    if op in ("Not", "IsNull"):  # most of an encoded problem
        value = evaluate(term.args[0], row, dialect)
        if op == "IsNull":
            return value if value is OPEN else value is None
        return None if value is None else not value if type(value) in _NUMBERS else OPEN
    if op == "Case":
        for when, then in zip(term.args[:-1:2], term.args[1::2], strict=True):
            if condition := evaluate(when, row, dialect):
                return OPEN if condition is OPEN else evaluate(then, row, dialect)
        return evaluate(term.args[-1], row, dialect)
    if op in ("And", "Or"):
        return _connect((evaluate(arg, row, dialect) for arg in term.args), decisive=op == "Or")
    values = [evaluate(arg, row, dialect) for arg in term.args]
    if op in COMPARISONS:
        if str in map(type, values) and "timestamp" in map(family_of, term.args):
            values = [_moment(value, with_time=True) or value for value in values]
        return _compare(op, *values)
    if op == "In" and not term.form:
        return _connect([_compare("EQ", values[0], value) for value in values[1:]], decisive=True)
    if op == "Coalesce":
        return next((value for value in values if value is not None), None)
    if OPEN in values:
        return OPEN
    if op == "NullSafeEQ":
        return values[0] is values[1] if None in values else _compare("EQ", *values)
    if op == "Nullif":
        same = _compare("EQ", *values)
        return OPEN if same is OPEN else None if same else values[0]
    if None in values:
        nulls = "any" if op in ("Whole", "Ratio") else nulls_of(term, dialect)
        if nulls != "all":
            return None if nulls in ("any", "some") else OPEN
        if not (values := [value for value in values if value is not None]):
            return None
    return _function(term, values)


def _connect(values: Iterable[Value], decisive: bool) -> Value:
    result: Value = not decisive
    for value in values:
        if value is None:
            result = OPEN if result is OPEN else None
        elif type(value) not in _NUMBERS:
            result = OPEN
        elif bool(value) is decisive:
            return decisive
    return result


def _compare(op: str, left: Value, right: Value) -> Value:
    if left is None or right is None:
        return None
    if type(left) in _NUMBERS and type(right) in _NUMBERS:
        return COMPARISONS[op](left, right)
    moments = _moment(left), _moment(right)
    if None not in moments:
        return COMPARISONS[op](*moments)
    # The order of strings is up to the collation.
    if type(left) is str and type(right) is str and (op in ("EQ", "NEQ") or left == right):
        return COMPARISONS[op](left, right)
    return OPEN


def _moment(value: Value, with_time: bool = False) -> datetime | None:
    if isinstance(value, str):
        return moment_in(value, with_time)
    return value if isinstance(value, datetime) else None


def _function(term: Call, values: list[Value]) -> Value:
    op = term.op
    if moment := cast_moment(term):
        return moment
    if values and all(type(value) in _NUMBERS for value in values):
        return _arithmetic(term, values)
    if values and all(type(value) is str and value.isascii() for value in values):
        if op in ("Concat", "DPipe"):
            return "".join(values)
        if op in _ON_ONE_STRING and len(values) == 1:
            return _ON_ONE_STRING[op](values[0])
    return OPEN


def _arithmetic(term: Call, values: list[Value]) -> Value:
    op = term.op
    if op in _ON_NUMBERS:
        return _ON_NUMBERS[op](*values)
    if op in _ON_ONE_NUMBER and len(values) == 1:
        return _ON_ONE_NUMBER[op](values[0])
    if op in ("Div", "IntDiv") and values[1]:
        exact, mode = Fraction(*values), truncates(term)
        if mode == "never" or exact.denominator == 1:
            return exact
        return math.trunc(exact) if mode == "always" else OPEN
    if op == "Round" and len(values) <= 2:  # warehouses differ only on ties
        digits = values[1] if len(values) == 2 else 0
        if type(digits) is int and 0 <= digits <= 38:
            is_tie = (values[0] * 10**digits).denominator == 2
            return OPEN if is_tie else round(values[0], digits)
    if op == "Cast" and family_of(term) in ("integer", "decimal", "float"):
        is_small_integer = values[0].denominator == 1 and abs(values[0]) < 100
        if cast_keeps_value(term) or (is_small_integer and family_of(term) != "decimal"):
            return values[0]
    return OPEN
