"""Whether a term rises or falls with each of its operands. FALSE counts as less than TRUE."""

from __future__ import annotations

from collections.abc import Callable

from dbt_bcp.graph.signatures import number_of
from dbt_bcp.graph.terms import Call, Exists, IfIncremental, Term

Sign = int | None
"""1: it never falls as the operand rises. -1: it never rises. 0: it stays. None: unknown."""

_RISES_WITH_ALL = ("And", "Or", "Add", "Coalesce", "Greatest", "Least")
_RISES_WITH_FIRST = """
    Date Datetime Timestamp TsOrDsToDate TsOrDsToTimestamp TimeToUnix UnixSeconds UnixMillis
    DateTrunc DatetimeTrunc TimestampTrunc AtTimeZone FromTimeZone Floor Ceil DateAdd DatetimeAdd
    TimestampAdd TsOrDsAdd DateSub DatetimeSub TimestampSub AddMonths""".split()  # noqa: SIM905
_FIRST_LESS_SECOND = ("Sub", "GT", "GTE", "DateDiff", "DatetimeDiff", "TimestampDiff", "TsOrDsDiff")
_BY_KEY: dict[str, dict[str, int]] = {
    **{op: {"this": 1} for op in _RISES_WITH_FIRST},
    **{op: {"this": 1, "expression": -1} for op in _FIRST_LESS_SECOND},
    **{op: {"this": -1, "expression": 1} for op in ("LT", "LTE", "Neg", "Not")},
    "ConvertTimezone": {"timestamp": 1},
    "IsNull": {"this": 0},
}
_ORDERED = ("date", "timestamp", "integer", "decimal", "float")


def signs(term: Term) -> list[Sign]:
    """One for each of its parts, which never turn into NULL or out of it as they rise."""
    if not isinstance(term, Call):
        return [1 if isinstance(term, (Exists, IfIncremental)) else None for _ in term.parts]
    if term.op in _RISES_WITH_ALL:
        return [1 for _ in term.args]
    if term.op == "Cast" and term.type and term.type.family in _ORDERED:
        return [1, *(None for _ in term.args[1:])]
    if term.op in ("Mul", "Div") and (number_of(term.args[1]) or 0) > 0:
        return [1, None]
    return [_BY_KEY.get(term.op, {}).get(key) for key in _keys(term)]


def direction(term: Term, moves: Callable[[Term], bool]) -> Sign:
    """How the term moves as all the parts that `moves` picks out rise together.

    >>> from dbt_bcp.graph.terms import ROW, Column, call, number
    >>> now, due = Column(ROW, "now"), Column(ROW, "due")
    >>> direction(call("GTE", due, call("Sub", now, number(3))), lambda term: term == now)
    -1
    """
    if moves(term):
        return 1
    found: set[Sign] = set()
    for part, sign in zip(term.parts, signs(term), strict=True):
        if (inner := direction(part, moves)) != 0:
            found.add(None if sign is None or inner is None else sign * inner)
    found.discard(0)
    return 0 if not found else found.pop() if len(found) == 1 else None


def _keys(term: Call) -> list[str]:
    """sqlglot's name for each argument."""
    if not term.form:
        return ["this", "expression", *("" for _ in term.args)][: len(term.args)]
    return [key for key, slot, count in term.form if slot != "constant" for _ in range(count)]
