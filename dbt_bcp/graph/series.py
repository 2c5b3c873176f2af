"""Values that count: `generate_series(1, 10)`, and a date spine's `dateadd(day, n, start)`."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

from dbt_bcp.graph.signatures import UNITS, number_of
from dbt_bcp.graph.terms import Call, Literal, Term, arguments_of, number
from dbt_bcp.graph.type_inference import family_of, is_quoted

_SERIES = ("GenerateSeries", "GenerateDateArray", "GenerateTimestampArray")
_ADDITIONS = ("DateAdd", "DatetimeAdd", "TimestampAdd", "TsOrDsAdd")
_DATES = ("Date", "StrToDate", "TsOrDsToDate")
_WHOLE_DAYS = ("day", "week", "month", "quarter", "year")


class Stride(NamedTuple):
    """A constant step other than 0. A number has no `unit`."""

    size: Decimal
    unit: str = ""

    @property
    def is_whole_days(self) -> bool:
        return self.unit in _WHOLE_DAYS


class Series(NamedTuple):
    """Distinct values, none of them NULL, from `start` towards `end`."""

    start: Term
    end: Term
    stride: Stride | None  # None if it is left out
    includes_end: bool


def series_of(array: Term) -> Series | None:
    match array:
        case Call("Anonymous", (start, end)) if _is_named(array, "generate_date_array"):
            return Series(start, end, Stride(Decimal(1), "day"), True)
    if not isinstance(array, Call) or array.op not in _SERIES:
        return None
    given = arguments_of(array)
    stride = _stride(given["step"][0]) if "step" in given else None
    if not {"start", "end"} <= given.keys() or ("step" in given and stride is None):
        return None
    return Series(given["start"][0], given["end"][0], stride, not array.flag("is_end_exclusive"))


class Spine(NamedTuple):
    """A moment that is `counter` strides from `start`, and so differs for each whole number."""

    start: Term
    counter: Term
    stride: Stride


def spine_of(term: Term) -> Spine | None:
    """As `dbt.dateadd` compiles, also cast to a date if its strides are whole days."""
    if moment := day_of(term):
        found = spine_of(moment)
        return found if found and found.stride.is_whole_days else None
    found = _addition(term)
    if found is None or family_of(found.counter) != "integer":
        return None
    start, family = found.start, family_of(found.start)
    is_day = (
        family == "date" or is_quoted(start) or (isinstance(start, Call) and start.op in _DATES)
    )
    # A time of day wraps around, and a date may drop the hours that are added to it.
    return found if family == "timestamp" or (is_day and found.stride.is_whole_days) else None


def day_of(term: Term) -> Term | None:
    """The `x` of `cast(x as date)` or `date(x)`."""
    if not isinstance(term, Call) or len(term.args) != 1:
        return None
    is_cast = term.type is not None and term.type.family == "date"
    return term.args[0] if is_cast or term.op in ("Date", "TsOrDsToDate") else None


def _addition(term: Term) -> Spine | None:
    match term:
        case Call(op, (_, _)) if op in _ADDITIONS and (unit := _unit(term)):
            given = arguments_of(term)
            if given.keys() == {"this", "expression"}:
                return Spine(given["this"][0], given["expression"][0], Stride(Decimal(1), unit))
        case Call("Anonymous", (Literal(text=unit), counter, start)) if _is_named(term, "date_add"):
            return Spine(start, counter, Stride(Decimal(1), unit)) if unit in UNITS else None
        case Call(_, (start, Call("Interval", (counter,)) as span)) if _adds(term):
            unit = _unit(span)
            return Spine(start, counter, Stride(Decimal(1), unit)) if unit else None
        case Call("Add", (start, Call("Mul", factors))):
            for counter, factor in (factors, factors[::-1]):
                if (stride := _stride(factor)) and stride.unit:
                    return Spine(start, counter, stride)
    return None


def _adds(term: Call) -> bool:
    return term.op in ("Add", "DateAdd") or _is_named(term, "date_add")


def _is_named(term: Call, name: str) -> bool:
    """A call stays `Anonymous` where sqlglot would print it in another way."""
    return term.op == "Anonymous" and term.flag("this").lower() == name


def _stride(term: Term) -> Stride | None:
    match term:
        case Call("Interval", (Literal(text=text),)) if text.removeprefix("-").isdecimal():
            size, unit = number_of(number(text)), _unit(term)
            return Stride(size, unit) if size and unit else None
    return Stride(size) if (size := number_of(term)) else None


def _unit(term: Call) -> str | None:
    word = term.flag("unit")
    unit = str(word.flag("this")).lower().removesuffix("s") if isinstance(word, Call) else None
    return unit if unit in UNITS else None
