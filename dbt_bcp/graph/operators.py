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


class OverRows(Struct, frozen=True):
    """What an aggregate or a window function makes of the values of the rows that it sees.

    gives: a "pick" is one of the values, a "mean" lies between two of them, and a "sum" has their
        sign. A "count" and a "rank" are no such thing, and neither is "other".
    null: "never"; "with_values", only if one of them is NULL or there are none; or "anyway".
    least, most: its bounds, whatever the values.
    arguments: what it may take besides the value, by sqlglot's names. `aggregates.py` reads them.
    is_framed: it sees the rows of its frame, and not where among them the current one stands.
    """

    gives: Literal["pick", "mean", "sum", "count", "rank", "other"]
    null: Literal["never", "with_values", "anyway"] = "with_values"
    least: int | None = None
    most: int | None = None
    arguments: Mapping[str, Literal["constant", "by", "default"]] = {}
    is_framed: bool = True

    @property
    def follows_values(self) -> bool:
        return self.gives in ("pick", "mean", "sum")


class Operator(Struct, frozen=True):
    """A row of the table. The defaults claim nothing.

    returns: the result's type, or the rule by which `type_inference.py` works it out.
    takes: what a strictly typed warehouse demands: "numbers", "text" as the first argument, or
        arguments "alike" in type. "equatable" is "alike" unless the dialect's `=` casts.
    keeps_type: the result's type changes with that of an argument.
    over_rows: set for an aggregate or a window function.
    """

    returns: SqlType | Returns | None = None
    takes: Literal["numbers", "text", "alike", "equatable"] | None = None
    keeps_type: bool = False
    over_rows: OverRows | None = None


_PICK, _MEAN = OverRows("pick"), OverRows("mean")
_SPREAD = OverRows("other", "anyway", least=0)
_SHIFT = OverRows(
    "pick", "anyway", arguments={"offset": "constant", "default": "default"}, is_framed=False
)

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
    "Count": Operator(BIGINT, over_rows=OverRows("count", "never", least=0)),
    "CountIf": Operator(BIGINT, over_rows=OverRows("other", "anyway", least=0)),
    "ApproxDistinct": Operator(over_rows=OverRows("other", "never", least=0)),
    "RowNumber Rank DenseRank": Operator(
        BIGINT, over_rows=OverRows("rank", "never", least=1, is_framed=False)
    ),
    "Ntile": Operator(
        BIGINT,
        over_rows=OverRows("other", "never", 1, arguments={"this": "constant"}, is_framed=False),
    ),
    "PercentRank CumeDist": Operator(over_rows=OverRows("other", "never", 0, 1, is_framed=False)),
    "Min Max AnyValue": Operator("picked", keeps_type=True, over_rows=_PICK),
    "LogicalAnd LogicalOr": Operator(BOOLEAN, over_rows=_PICK),
    "First Last Mode": Operator(over_rows=_PICK),
    "FirstValue LastValue": Operator(keeps_type=True, over_rows=_PICK),
    "NthValue": Operator(over_rows=OverRows("pick", "anyway", arguments={"offset": "constant"})),
    "Lag Lead": Operator(keeps_type=True, over_rows=_SHIFT),
    "ArgMax ArgMin": Operator(over_rows=OverRows("pick", arguments={"expression": "by"})),
    "Sum": Operator(takes="numbers", keeps_type=True, over_rows=OverRows("sum")),
    "Avg": Operator(takes="numbers", keeps_type=True, over_rows=_MEAN),
    "Median": Operator(keeps_type=True, over_rows=_MEAN),
    "PercentileCont PercentileDisc": Operator(
        over_rows=OverRows("mean", arguments={"expression": "constant"})
    ),
    "Stddev": Operator(takes="numbers", keeps_type=True, over_rows=_SPREAD),
    "StddevPop StddevSamp Variance VariancePop": Operator(over_rows=_SPREAD),
    "ArrayAgg Distinct Filter IgnoreNulls": Operator(keeps_type=True),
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
