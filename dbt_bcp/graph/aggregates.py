"""Takes a call of an aggregate or a window function apart, and says which rows a window sees.

What each function does is in the table of `operators.py`.
"""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.graph.axioms import Window
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import OverRows, operator_of
from dbt_bcp.graph.signatures import number_of
from dbt_bcp.graph.terms import NULL, TRUE, Call, Literal, Term


class Measure(NamedTuple):
    """`max_by(value, by) filter (where condition)`, or `lag(value, 1, default)`."""

    op: str
    over_rows: OverRows
    value: Term | None = None
    by: Term | None = None  # rows on which it is NULL may be skipped
    default: Term | None = None
    condition: Term = TRUE
    is_plain: bool = True  # it has no DISTINCT, ORDER BY, IGNORE NULLS or the like


def measure_of(term: Term) -> Measure | None:
    """None, unless the function and each of its arguments are known."""
    match term:
        case Call("Filter", (function, Call("Where", (condition,)))):
            found = measure_of(function)
            return found and found._replace(condition=condition)
        case Call("IgnoreNulls" | "RespectNulls", (function,)):
            found = measure_of(function)
            return found and found._replace(is_plain=False)
        case Call("WithinGroup", (Call() as function, Call("Order", (Call("Ordered", (key,)),)))):
            return _within_group(function, key)
        case Call() if over_rows := operator_of(term).over_rows:
            return _with_arguments(Measure(term.op, over_rows), term)
    return None


def _within_group(function: Call, key: Term) -> Measure | None:
    """`percentile_cont(0.5) within group (order by x)` takes its values from x."""
    over_rows = operator_of(function).over_rows
    takes_key = function.op in ("Mode", "PercentileCont", "PercentileDisc")
    if over_rows and takes_key and all(map(_is_number, function.args)):
        return Measure(function.op, over_rows, key, is_plain=False)
    return None


def _with_arguments(found: Measure, function: Call) -> Measure | None:
    names = [name for name, slot, count in function.form if slot != "constant" and count]
    if len(names) != len(function.args):
        return None
    for name, argument in zip(names, function.args, strict=True):
        role = found.over_rows.arguments.get(name)
        if role == "by":
            found = found._replace(by=argument)
        elif role == "default":
            found = found._replace(default=None if argument == NULL else argument)
        elif role is None and name == "this" and found.over_rows.gives != "rank":
            found = _with_value(found, argument)
        elif role is None or not _is_number(argument):
            return None
    return None if found.over_rows.follows_values and found.value is None else found


def _with_value(found: Measure, argument: Term) -> Measure:
    match argument:
        case Call("Distinct", (value,)) | Call("Order", (value, _, *_)) if not _is_key(value):
            return _with_value(found._replace(is_plain=False), value)
        case Call("HavingMax", (value, by)):
            return _with_value(found._replace(by=by, is_plain=False), value)
        case Call("Distinct" | "Order" | "Limit" | "IgnoreNulls" | "RespectNulls"):
            return found._replace(is_plain=False)
    return found._replace(value=argument)


def _is_key(term: Term) -> bool:
    return isinstance(term, Call) and term.op == "Ordered"


def _is_number(term: Term) -> bool:
    return number_of(term) is not None


def sees_own_row(window: Window) -> bool:
    """Whether each row is in its own frame, which is then never empty."""
    frame = window.frame
    if not isinstance(frame, Call):
        return frame is None
    return (
        frame.flag("start_side") != "FOLLOWING"
        and frame.flag("end_side") != "PRECEDING"
        and frame.flag("exclude") in (None, "NO OTHERS", "TIES")
        and all(map(_is_distance, frame.args))
    )


def _is_distance(offset: Term) -> bool:
    """Whether it is a constant that is not negative: DuckDB takes `-1 preceding`."""
    if isinstance(offset, Call) and offset.op == "Interval":
        return all(map(_is_distance, offset.args))
    return isinstance(offset, Literal) and offset.text.replace(" ", "").isalnum() and offset != NULL


def is_same_in_partition(window: Window, dialect: Dialect) -> bool:
    """Whether all the rows of a partition get one value."""
    measure, frame = measure_of(window.function), window.frame
    if measure is None or not measure.over_rows.is_framed:
        return False
    skips = not measure.is_plain or measure.condition != TRUE or dialect.first_value_skips_nulls
    is_first = measure.op == "FirstValue" and not skips
    if not isinstance(frame, Call):
        return frame is None and (is_first or not window.order)
    if frame.flag("start") != "UNBOUNDED" or frame.flag("exclude"):
        return False
    return sees_own_row(window) and (is_first or frame.flag("end") == "UNBOUNDED")
