"""What is known of each SQL operator and function: one table, after Calcite's `Strong`.

Operators go by the name of their sqlglot class, and those that behave alike share a row. Ask
`operator_of`, which answers "unknown" to every question about a function that has no row.

AND, OR, IN, CASE and NULLIF follow truth tables that no one word sums up, so their `nulls` is
"unknown". The three-valued logic in `rules/` works them out.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from operator import add, eq, ge, gt, le, lt, mul, ne, sub
from typing import Any, Literal

from msgspec import Struct

from dbt_bcp.graph.terms import Call, Term
from dbt_bcp.graph.types import BIGINT, BOOLEAN, DATE, INT, INTERVAL, TEXT, SqlType

Nulls = Literal[
    "unknown", "never", "any", "all", "passes", "text", "pipes", "concat", "concat_ws",
    "division", "cast", "extreme",
]  # fmt: skip
Raises = Literal["unknown", "never", "on_text", "on_mixed", "on_options", "division", "cast"]
Returns = Literal[
    "common", "widest", "quotient", "rounded", "joined", "text", "picked", "truncated"
]


class Operator(Struct, frozen=True):
    """A row of the table. The defaults claim nothing.

    nulls: when the result is NULL. `rules/nulls.py` applies it in a dialect.
        any         exactly when an argument is
        all         exactly when all arguments are
        passes      when an argument is, and for some other arguments too
        text        "any", except in a dialect where '' is NULL
        pipes       "text", except on arrays
        concat      "never" in a dialect whose CONCAT skips NULLs, else "text"
        concat_ws   in a dialect whose CONCAT_WS skips NULLs, only when the separator is
        division    "any" if the divisor is a constant other than 0, else "passes"
        cast        "any" if neither a bad value nor JSON's null can become NULL, else "passes"
        extreme     "any" or "all", as the dialect's GREATEST has it
    raises: when it is an error on some rows, overflow aside. See `rules/evaluation_order.py`.
        on_text     if an argument is text, which is cast to a number: `code + 1`
        on_mixed    if text meets another type: `code = 5`
        on_options  if an argument after the first varies: a bad constant is bad on every row
        division    "on_text", and unless the divisor is a constant other than 0
        cast        unless the target type takes every value of the source type
    returns: the result's type, or the rule by which `type_inference.py` works it out.
    takes: what a strictly typed warehouse demands: "numbers", "text" as the first argument, or
        arguments "alike" in type. "equatable" is "alike" unless the dialect's `=` casts.
    keeps_type: the result's type changes with that of an argument.
    one_to_one: distinct values stay distinct: "always", if the other operand is a constant
        "number", "nonzero" number or "string", or if the "cast" is injective.
    over_rows: a "rank" is at least 1 and a "count" at least 0, and neither is NULL. An aggregate
        that "picks" gives some row's value. One that "sums" is NULL only if all its values are.
    """

    nulls: Nulls = "unknown"
    raises: Raises = "unknown"
    returns: SqlType | Returns | None = None
    takes: Literal["numbers", "text", "alike", "equatable"] | None = None
    keeps_type: bool = False
    one_to_one: Literal["always", "number", "nonzero", "string", "cast"] | None = None
    over_rows: Literal["rank", "count", "picks", "sums"] | None = None


_ROWS = {
    # Conditions
    "And Or": Operator("unknown", "never", BOOLEAN),
    "Not": Operator("any", "never", BOOLEAN),
    "IsNull": Operator("never", "never", BOOLEAN),
    "NullSafeEQ": Operator("never", "on_mixed", BOOLEAN),
    "EQ NEQ": Operator("any", "on_mixed", BOOLEAN, "equatable"),
    "LT LTE GT GTE": Operator("any", "on_mixed", BOOLEAN, "alike"),
    "In": Operator("unknown", "on_mixed", BOOLEAN, "equatable"),
    "Between SimilarTo": Operator(returns=BOOLEAN),
    # Choices
    "Case": Operator("unknown", "never", keeps_type=True),
    "Nullif": Operator("unknown", "on_mixed", keeps_type=True),
    "Coalesce": Operator("all", "on_mixed", "common", "alike", keeps_type=True),
    "Greatest Least": Operator("extreme", "never", "common", "alike", keeps_type=True),
    # Casts
    "Cast": Operator("cast", "cast", one_to_one="cast"),
    "TryCast": Operator("cast", "never", one_to_one="cast"),
    # Numbers
    "Add Sub": Operator("any", "on_text", "widest", "alike", keeps_type=True, one_to_one="number"),
    "Mul": Operator("any", "on_text", "widest", "numbers", keeps_type=True, one_to_one="nonzero"),
    "Neg": Operator("any", "on_text", "widest", keeps_type=True, one_to_one="always"),
    "Abs": Operator("any", "on_text", "widest", "numbers", keeps_type=True),
    "Sign": Operator("any", "on_text"),
    "Round Floor Ceil": Operator("any", "on_text", "rounded", "numbers", keeps_type=True),
    "Div": Operator("division", "division", "quotient", "numbers", keeps_type=True),
    "IntDiv": Operator("division", "division", "quotient", keeps_type=True),
    "Mod": Operator("division", "division", "widest", "numbers", keeps_type=True),
    "SafeDivide": Operator("passes", "never"),
    "Sqrt Ln Log Pow": Operator("passes"),
    # Text
    "Lower Upper Trim": Operator("text", "never", "text", "text"),
    "Replace": Operator("text", "never", "text"),
    "Initcap MD5": Operator("text", "never", TEXT),
    "Reverse MD5Digest SHA Hex LowerHex": Operator("text", "never"),
    "SHA2 FarmFingerprint": Operator("text"),
    "Length": Operator("text", "never", INT, "text"),
    "StrPosition": Operator("unknown", "never", INT),
    "Substring": Operator("text", "on_options", "text", "text"),
    "Left Right": Operator("text", "on_options", "text"),
    "SplitPart": Operator("passes", "on_options", "text", "text"),
    "Pad": Operator(returns="text"),
    "DPipe": Operator("pipes", "never", "joined", one_to_one="string"),
    "Concat": Operator("concat", "never", "joined"),
    "ConcatWs": Operator("concat_ws", "never", "joined"),
    # Patterns
    "StartsWith EndsWith": Operator("text", "never", BOOLEAN),
    "Contains": Operator("unknown", "never"),
    "Like ILike": Operator("text", "on_options", BOOLEAN, "text"),
    "RegexpLike RegexpFullMatch": Operator("text", "on_options", BOOLEAN),
    "RegexpILike": Operator("unknown", "on_options", BOOLEAN),
    "RegexpExtract": Operator("passes", "on_options"),
    "RegexpReplace Escape": Operator("unknown", "on_options"),
    # Dates and times
    "CurrentDate": Operator(returns=DATE),
    "Interval": Operator("text", "never", INTERVAL),
    "Year Quarter Month Day": Operator("text", "never", INT),
    "DayOfWeek DayOfMonth DayOfYear": Operator("unknown", "never"),
    "DateTrunc TimestampTrunc": Operator("text", "never", "truncated"),
    "Week Extract DatetimeTrunc DateAdd DateSub DateDiff": Operator("text", "never"),
    "DatetimeAdd DatetimeSub DatetimeDiff LastDay AtTimeZone": Operator("text"),
    "TimestampAdd TimestampSub TimestampDiff ConvertTimezone": Operator("text"),
    "Date TsOrDsToDate TsOrDsAdd StrToDate StrToTime UnixToTime": Operator("passes"),
    "TimeToStr": Operator("passes", returns=TEXT),
    "ToChar": Operator(returns=TEXT),
    # Aggregates and window functions
    "Count": Operator(returns=BIGINT, over_rows="count"),
    "CountIf Ntile": Operator(returns=BIGINT),
    "RowNumber Rank DenseRank": Operator(returns=BIGINT, over_rows="rank"),
    "Min Max AnyValue": Operator(returns="picked", keeps_type=True, over_rows="picks"),
    "LogicalAnd LogicalOr": Operator(returns=BOOLEAN, over_rows="picks"),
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

    >>> operator_of(Call("Sqrt", ())).nulls, operator_of(Call("Soundex", ())).nulls
    ('passes', 'unknown')
    """
    return OPERATORS.get(term.op, _UNKNOWN) if isinstance(term, Call) else _UNKNOWN


COMPARISONS: Mapping[str, Callable[[Any, Any], bool]]
COMPARISONS = {"EQ": eq, "NEQ": ne, "LT": lt, "LTE": le, "GT": gt, "GTE": ge}
ARITHMETIC: Mapping[str, Callable[[Any, Any], Any]] = {"Add": add, "Sub": sub, "Mul": mul}
MIRRORED = {"EQ": "EQ", "NEQ": "NEQ", "LT": "GT", "GT": "LT", "LTE": "GTE", "GTE": "LTE"}

# These readers go by lists of their own, which differ from the table's `nulls` and `takes`.

SOLVER_STRICT = ("Add", "Sub", "Mul", "Lower", "Upper", "Length", "Like", "ILike", "MD5")
SOLVER_STRICT_IN_FIRST = ("Neg", "Abs", "Trim", "Round", "Floor", "Ceil")
SOLVER_PASSES = ("Div", "IntDiv", "Mod", *COMPARISONS)
SOLVER_PASSES_FIRST = ("Cast", "TryCast", "Substring", "DateTrunc", "TimestampTrunc")
"""What z3 is told: "any" and "passes", each of all the arguments or of the first alone."""

EVALUATES_TO_NULL = frozenset(
    """Add Sub Mul Neg Not Abs Greatest Least Div IntDiv Mod Whole Ratio Round Floor Ceil Cast
    Lower Upper Length Trim""".split()  # noqa: SIM905
)
"""When a term is evaluated on a row, these give NULL for a NULL argument."""

SUGGESTS_TEXT = ("Lower", "Upper", "Trim", "Length", "Concat", "DPipe")
"""An example row has text in a column of unknown type that these read."""
