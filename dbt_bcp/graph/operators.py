"""What holds of an SQL operator or function in every dialect: its types, and how it reads rows.

Operators go by the name of their sqlglot class, and those that behave alike share a row. Ask
`operator_of`, which claims nothing of a function that has no row. What a call does with NULL, and
whether it can raise, depends on the dialect: `behaviours.py` has that.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from operator import add, eq, ge, gt, le, lt, mul, ne, sub
from typing import Any, Literal

from msgspec import Struct

from dbt_bcp.graph.terms import Call, Term
from dbt_bcp.graph.types import BIGINT, BOOLEAN, DATE, INT, INTERVAL, TEXT, USER_DEFINED, SqlType

Returns = Literal[
    "common", "widest", "quotient", "rounded", "joined", "text", "picked", "truncated"
]


class Operator(Struct, frozen=True):
    """A row of the table. The defaults claim nothing.

    returns: the result's type, or the rule by which `type_inference.py` works it out.
    takes: what a strictly typed warehouse demands: "numbers", "text" as the first argument, or
        arguments "alike" in type. "equatable" is "alike" unless the dialect's `=` casts.
    keeps_type: the result's type changes with that of an argument.
    over_rows: a "rank" is at least 1 and a "count" at least 0, and neither is NULL. An aggregate
        that "picks" gives some row's value. One that "sums" is NULL only if all its values are.
    """

    returns: SqlType | Returns | None = None
    takes: Literal["numbers", "text", "alike", "equatable"] | None = None
    keeps_type: bool = False
    over_rows: Literal["rank", "count", "picks", "sums"] | None = None


_ROWS = {
    # Conditions
    "And Or": Operator(BOOLEAN),
    "Not": Operator(BOOLEAN),
    "IsNull": Operator(BOOLEAN),
    "NullSafeEQ": Operator(BOOLEAN),
    "EQ NEQ": Operator(BOOLEAN, "equatable"),
    "LT LTE GT GTE": Operator(BOOLEAN, "alike"),
    "In": Operator(BOOLEAN, "equatable"),
    "Between SimilarTo": Operator(BOOLEAN),
    # Choices
    "Case": Operator(keeps_type=True),
    "Nullif": Operator(keeps_type=True),
    "Coalesce": Operator("common", "alike", keeps_type=True),
    "Greatest Least": Operator("common", "alike", keeps_type=True),
    # Numbers
    "Add Sub": Operator("widest", "alike", keeps_type=True),
    "Mul": Operator("widest", "numbers", keeps_type=True),
    "Neg": Operator("widest", keeps_type=True),
    "Abs": Operator("widest", "numbers", keeps_type=True),
    "Round Floor Ceil": Operator("rounded", "numbers", keeps_type=True),
    "Div": Operator("quotient", "numbers", keeps_type=True),
    "IntDiv": Operator("quotient", keeps_type=True),
    "Mod": Operator("widest", "numbers", keeps_type=True),
    # Text
    "Lower Upper Trim": Operator("text", "text"),
    "Replace": Operator("text"),
    "Initcap MD5": Operator(TEXT),
    "Length": Operator(INT, "text"),
    "StrPosition": Operator(INT),
    "Substring": Operator("text", "text"),
    "Left Right": Operator("text"),
    "SplitPart": Operator("text", "text"),
    "Pad": Operator("text"),
    "DPipe": Operator("joined"),
    "Concat": Operator("joined"),
    "ConcatWs": Operator("joined"),
    # Patterns
    "StartsWith EndsWith": Operator(BOOLEAN),
    "Like ILike": Operator(BOOLEAN, "text"),
    "RegexpLike RegexpFullMatch": Operator(BOOLEAN),
    "RegexpILike": Operator(BOOLEAN),
    # Dates and times
    "CurrentDate": Operator(DATE),
    "Interval": Operator(INTERVAL),
    "Year Quarter Month Day": Operator(INT),
    "DateTrunc TimestampTrunc": Operator("truncated"),
    "TimeToStr": Operator(TEXT),
    "ToChar": Operator(TEXT),
    # Documents. The type varies by dialect, and may have a null of its own.
    "JSONExtract JSONBExtract GetExtract GetIgnoreCase": Operator(USER_DEFINED),
    "ParseJSON ToVariant": Operator(USER_DEFINED),
    # Aggregates and window functions
    "Count": Operator(BIGINT, over_rows="count"),
    "CountIf Ntile": Operator(BIGINT),
    "RowNumber Rank DenseRank": Operator(BIGINT, over_rows="rank"),
    "Min Max AnyValue": Operator("picked", keeps_type=True, over_rows="picks"),
    "LogicalAnd LogicalOr": Operator(BOOLEAN, over_rows="picks"),
    "First Last": Operator(over_rows="picks"),
    "Sum Avg": Operator(takes="numbers", keeps_type=True, over_rows="sums"),
    "Median": Operator(keeps_type=True, over_rows="sums"),
    "Stddev": Operator(takes="numbers", keeps_type=True),
    "ArrayAgg Lag Lead FirstValue LastValue Distinct Filter IgnoreNulls": Operator(keeps_type=True),
}
OPERATORS = {name: row for names, row in _ROWS.items() for name in names.split()}
_UNKNOWN = Operator()


def operator_of(term: Term) -> Operator:
    """The row for the term's outermost operator.

    >>> operator_of(Call("Abs", ())).takes, operator_of(Call("Soundex", ())).takes
    ('numbers', None)
    """
    return OPERATORS.get(term.op, _UNKNOWN) if isinstance(term, Call) else _UNKNOWN


COMPARISONS: Mapping[str, Callable[[Any, Any], bool]]
COMPARISONS = {"EQ": eq, "NEQ": ne, "LT": lt, "LTE": le, "GT": gt, "GTE": ge}
ARITHMETIC: Mapping[str, Callable[[Any, Any], Any]] = {"Add": add, "Sub": sub, "Mul": mul}
MIRRORED = {"EQ": "EQ", "NEQ": "NEQ", "LT": "GT", "GT": "LT", "LTE": "GTE", "GTE": "LTE"}
