"""Which functions may give another value on another row or run."""

from __future__ import annotations

from functools import cache

from sqlglot import exp

from dbt_bcp.graph.pure_functions import PURE_FUNCTIONS
from dbt_bcp.graph.terms import NULL, Call, Literal, Term, Unknown, rewrite
from dbt_bcp.graph.type_inference import family_of, is_quoted, results_of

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
_TAKE_TEXT = ("Like", "ILike", "RegexpLike", "RegexpILike", "SimilarTo", "DPipe")
# A role, a schema or a session's variable may be unset.
_ALWAYS_SET = (
    *("currentdate", "currenttime", "localtime", "utc", "sysdate", "systimestamp", "rand", "uuid"),
    *("seq", "nextval", "rownum", "currentuser", "sessionuser"),
)


def is_volatile(node: exp.Expr) -> bool:
    """Whether it may give another value on another row or run, as `random()` and `now()` do."""
    if isinstance(node, _PARSE_DATES) and node.this and node.this.is_string:
        return _is_relative(node.this.name)
    if isinstance(node, exp.Column):  # a sequence, on Snowflake and Oracle
        return bool(node.table) and node.name.lower() in ("nextval", "currval")
    return _is_volatile(type(node).__name__) or (isinstance(node, _CLOCKS) and not node.this)


def with_relative_dates(term: Term) -> Term:
    """The 'today' of `d > 'today'` as volatile, unless all that it meets is known to be text."""

    def volatile(part: Term) -> Term | None:
        if not isinstance(part, Call) or not any(map(_is_relative_literal, part.args)):
            return None
        met = (x for x in results_of(part) if x != NULL and not is_quoted(x))
        is_text = part.op in _TAKE_TEXT or family_of(part) == "text"
        if is_text or all(family_of(x) == "text" for x in met):
            return None
        return part.with_parts(tuple(map(operand, part.args)))

    def operand(part: Term) -> Term:
        if isinstance(part, Literal) and _is_relative_literal(part):
            return Unknown("volatile", f"'{part.text}'", part.text, never_null=True)
        return rewrite(part, volatile)

    return rewrite(term, volatile)


def _is_relative_literal(term: Term) -> bool:
    return isinstance(term, Literal) and term.kind == "string" and _is_relative(term.text)


def _is_relative(text: str) -> bool:
    """Whether it is a word such as 'today', alone or with a time of day."""
    words = [word for word in text.lower().split() if not word[0].isdigit()]
    return bool(words) and words[0] in _RELATIVE_DATES and (len(words) == 1 or ":" in text)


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
