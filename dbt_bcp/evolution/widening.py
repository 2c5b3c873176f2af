"""Which calls are known to take a wider type. No other is taken to.

A warehouse widens an argument unasked, but never narrows one. So `left(s, n)`, `a_date + n` and
`n::boolean` may all be refused once `n` is a bigint.
"""

from __future__ import annotations

from collections.abc import Collection

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.terms import Call, Term
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import INT, INTERVAL, SqlType, fits


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These take a number of any width, anywhere. `Add` and `Sub` do if their other operand is a number.
_ANY_ARGUMENT = frozenset(COMPARISONS) | _names(
    """NullSafeEQ In Between IsNull And Or Not Any All Tuple Case If Coalesce Nullif Greatest Least
    Add Sub Mul Div IntDiv SafeDivide Mod Neg Abs Sign Sqrt Cbrt Ln Log Exp Pow Sin Cos Tan Radians
    Count CountIf ApproxDistinct Min Max AnyValue First Last Mode ArgMax ArgMin Sum Avg Median
    Stddev StddevPop StddevSamp Variance VariancePop Corr CovarPop CovarSamp FirstValue LastValue
    ArrayAgg Distinct Filter IgnoreNulls RespectNulls Order Ordered WithinGroup Grouping
    Concat ConcatWs Struct PropertyEQ JSONObject JSONKeyValue Typeof Interval"""
)
# These do as their value, but not as a count or a position after it.
_FIRST_ARGUMENT = _names(
    """Round Trunc Floor Ceil Lag Lead NthValue PercentileCont PercentileDisc Quantile
    ApproxQuantile GroupConcat ToChar TimeToStr UnixToTime"""
)
# These take a bigint, but not the decimal or the 128 bits that a sum of bigints is.
_UP_TO_BIGINT = _names(
    "BitwiseAnd BitwiseOr BitwiseXor BitwiseNot GenerateSeries ExplodingGenerateSeries Hex"
)
_TAKE_A_COUNT = _names(
    """Substring Left Right SplitPart Repeat Lag Lead NthValue Ntile DateFromParts Bracket DPipe
    BitwiseLeftShift BitwiseRightShift"""
)
# Their result is as wide as their first argument, though `Operator.keeps_type` does not say so.
_AS_WIDE_AS_THE_FIRST = _names(
    """First Last Mode ArgMax ArgMin NthValue PercentileDisc Quantile ApproxQuantile Trunc Order
    RespectNulls BitwiseNot Bracket Explode Unnest Any All"""
)
_OF_TWO_ARRAYS = _names("ArrayContainsAll ArrayContainedBy ArrayOverlaps ArrayConcat")
_AS_WIDE_AS_ANY = _names("BitwiseAnd BitwiseOr BitwiseXor GenerateSeries ExplodingGenerateSeries")


def is_same_to_calls(old: SqlType, new: SqlType, dialect: Dialect) -> bool:
    """Whether no function can tell the wider type from the old one."""
    if old == new or new.family == "text":
        return True
    if new.family == "integer":
        return dialect.has_one_integer_type
    return new.family == "decimal" and dialect.has_one_decimal_type


def meets_another_array(call: Term, old: SqlType, new: SqlType, dialect: Dialect) -> bool:
    """`text[] @> varchar[]` fails where `text = varchar` does not."""
    if dialect.casts_arrays or old.name == new.name or not isinstance(call, Call):
        return False
    kinds = (kind.name for kind in map(type_of, call.args) if kind)
    is_literal = (isinstance(arg, Call) and arg.op == "Array" for arg in call.args)
    has_array = "ARRAY" in kinds or any(is_literal)
    return call.op in _OF_TWO_ARRAYS or (call.op in (*COMPARISONS, "DPipe") and has_array)


def may_be_too_wide(new: SqlType, dialect: Dialect) -> bool:
    """Whether some built-in function asks for a narrower type of its kind."""
    return new.family == "integer" and not fits(new, INT) and not dialect.has_one_integer_type


def takes_wider(
    call: Call, widened: Collection[Term], new: SqlType, is_stored: bool, dialect: Dialect
) -> bool:
    """`is_stored`: the `widened` arguments have the very type `new`, and not one made from it."""
    if not may_be_too_wide(new, dialect):
        return call.op not in ("Anonymous", "AnonymousAggFunc")
    if call.type:
        is_plain = call.type.is_number or call.type.family == "text"
        return is_plain or (call.type.family == "boolean" and dialect.casts_bigint_to_boolean)
    if call.op == "DPipe":  # of arrays, the elements must agree
        return not any(isinstance(arg, Call) and arg.op == "ArrayAgg" for arg in call.args)
    if call.op in _ANY_ARGUMENT:
        return True
    counts = call.args[1:2] if call.op in ("Lag", "Lead") else call.args[1:]
    if call.op in _FIRST_ARGUMENT and not any(count in widened for count in counts):
        return True
    is_a_count = dialect.counts_in_bigints and call.op in _TAKE_A_COUNT
    return is_stored and new.name == "BIGINT" and (call.op in _UP_TO_BIGINT or is_a_count)


def gets_wider(call: Call, widened: Collection[Term]) -> bool:
    """Whether its result has a wider type too, for the calls that keep no other new type."""
    return call.op in _AS_WIDE_AS_ANY or (
        call.op in _AS_WIDE_AS_THE_FIRST and call.args[0] in widened
    )


def scales_an_interval(call: Call) -> bool:
    """`n * interval '1 day'` is an interval, however wide `n` is."""
    return call.op in ("Mul", "Div") and INTERVAL in map(type_of, call.args)
