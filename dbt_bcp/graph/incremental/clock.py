"""The calls that read the clock, and their SQL for some hours later."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.dialects import TSQL

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.monotony import Sign, direction
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import ROW, Column, Term, Unknown

_DATES = ("current_date", "today")
_TIMES = (
    *("current_timestamp", "now", "getdate", "getutcdate", "sysdate", "sysdatetime"),
    *("localtimestamp", "current_datetime"),
)
CLOCK_WORDS = frozenset((*_DATES, *_TIMES))
_CLOCKS = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime, exp.Localtimestamp)
MAY_BE_CLOCKS = (exp.Anonymous, *_CLOCKS)
_NOW, _OTHER = Column(ROW, "now"), Column(ROW, "other")


def is_clock(node: exp.Expr) -> bool:
    """Whether it is such a call, with no time zone or precision."""
    is_named = isinstance(node, exp.Anonymous) and node.name.lower() in CLOCK_WORDS
    return (is_named or isinstance(node, _CLOCKS)) and not any(node.iter_expressions())


def direction_in_time(node: exp.Expr) -> Sign:
    """How an expression that reads no row moves as time passes."""

    def special(part: exp.Expr) -> Term | None:
        if is_clock(part):
            return _NOW
        clocks = [found for found in part.walk() if is_clock(found)]
        if not clocks and isinstance(part, (exp.Column, exp.Query, exp.AggFunc)):
            return _OTHER
        if isinstance(part, (exp.Subquery, exp.Alias)):
            return to_term(part.this, special)
        if isinstance(part, exp.Query):
            item = part.selects[0]
            if isinstance(part, exp.Select) and sum(map(is_clock, item.walk())) == len(clocks):
                return to_term(item, special)
            return Unknown("subquery", "a subquery", "", (_NOW,))
        return None

    return direction(to_term(node, special), lambda term: term == _NOW)


def later(word: str, call: str, hours: int, dialect: Dialect) -> str:
    """What a clock will read. `call` is its SQL, which starts with `word`.

    >>> from dbt_bcp.graph.dialects import dialect_named
    >>> print(later("current_date", "current_date", 1, dialect_named("duckdb")))
    cast(current_timestamp + interval '1' hour as date)
    """
    now = exp.CurrentTimestamp() if word in _DATES else exp.Var(this=call)
    amount, unit = exp.Literal.number(hours), exp.Var(this="HOUR")
    moment: exp.Expr
    if isinstance(dialect.sqlglot, TSQL):
        moment = exp.DateAdd(this=now, expression=amount, unit=unit)
    else:
        moment = exp.Add(
            this=now, expression=exp.Interval(this=exp.Literal.string(hours), unit=unit)
        )
    moment = exp.cast(moment, exp.DType.DATE) if word in _DATES else exp.Paren(this=moment)
    sql = moment.sql(dialect.sqlglot)
    return sql if call.isupper() else sql.lower()
