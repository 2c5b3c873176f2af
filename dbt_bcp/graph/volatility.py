"""Which functions may give another value on another row or run."""

from __future__ import annotations

from functools import cache

from sqlglot import exp

from dbt_bcp.graph.pure_functions import PURE_FUNCTIONS

_VOLATILE_PREFIXES = ("Current", "Localtime", "Utc", "Rand", "Seq", "AI", "ML")
_VOLATILE = frozenset(
    """Uuid NextValueFor Systimestamp SessionUser SessionParameter Parameter Placeholder Normal
    Uniform Zipf Shuffle Predict GenerateEmbedding GenerateText""".split()  # noqa: SIM905
)
_NOT_VOLATILE = frozenset({"Sequence", "SequenceProperties"})
# Without an argument, these read the clock.
_CLOCKS = (exp.UnixToTime, exp.StrToUnix, exp.TimeToUnix, exp.Date, exp.Time, exp.Datetime)
# These read it if given a word such as 'now'.
_PARSE_DATES = (
    *(exp.Cast, exp.Date, exp.Time, exp.Datetime, exp.Timestamp, exp.TimeStrToTime),
    *(exp.TsOrDsToDate, exp.TsOrDsToDatetime, exp.TsOrDsToTimestamp),
)
_RELATIVE_DATES = frozenset({"now", "today", "tomorrow", "yesterday"})
# A role, a schema or a session's variable may be unset.
_ALWAYS_SET = (
    *("currentdate", "currenttime", "localtime", "utc", "sysdate", "systimestamp", "rand", "uuid"),
    *("seq", "nextval", "rownum", "currentuser", "sessionuser"),
)


def is_volatile(node: exp.Expr) -> bool:
    """Whether it may give another value on another row or run, as `random()` and `now()` do."""
    if isinstance(node, _PARSE_DATES) and node.this and node.this.is_string:
        return node.this.name.strip().lower() in _RELATIVE_DATES
    if isinstance(node, exp.Column):  # a sequence, on Snowflake and Oracle
        return bool(node.table) and node.name.lower() in ("nextval", "currval")
    return _is_volatile(type(node).__name__) or (isinstance(node, _CLOCKS) and not node.this)


def always_has_value(name: str) -> bool:
    """Whether the volatile function of this name is never NULL, if it is given no argument.

    >>> always_has_value("current_date"), always_has_value("current_role")
    (True, False)
    """
    return name.lower().replace("_", "").startswith(_ALWAYS_SET)


def is_unlisted(node: exp.Expr) -> bool:
    """Whether it is a function that sqlglot has a class for, but that may not be pure."""
    is_built_in = isinstance(node, exp.Func) and not isinstance(node, exp.Anonymous)
    return is_built_in and type(node).__name__ not in PURE_FUNCTIONS


@cache
def _is_volatile(name: str) -> bool:
    return name in _VOLATILE or (name.startswith(_VOLATILE_PREFIXES) and name not in _NOT_VOLATILE)
