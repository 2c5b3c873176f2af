"""What a new type does to the values of a column, and to the operations on it."""

from __future__ import annotations

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import OPERATORS, operator_of
from dbt_bcp.graph.terms import Call, Term
from dbt_bcp.graph.type_inference import is_quoted, type_of
from dbt_bcp.graph.types import SqlType

_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "MEDIUMINT": 7, "INT": 10, "BIGINT": 19, "INT128": 39}
_MANTISSA = {"FLOAT": 6, "DOUBLE": 15}

KEEPS_TYPE = tuple(name for name, row in OPERATORS.items() if row.keeps_type)


def fits(inner: SqlType | None, outer: SqlType | None) -> bool:
    """Whether every value of one type is a value of the other."""
    if inner is None or outer is None:
        return False
    if inner == outer:
        return True
    if outer.family == "text":
        limit = outer.parameters[:1]
        if inner.family == "text":
            return not limit or (bool(inner.parameters) and inner.parameters[:1] <= limit)
        return not limit and inner.family not in ("other", "variant")
    if inner.family == "date":
        return outer.family == "timestamp"
    if inner.family == outer.family == "float":
        return outer.name == "DOUBLE"
    digits, room = _digits(inner), _digits(outer)
    if digits and outer.family == "float":
        return not digits[1] and digits[0] <= _MANTISSA.get(outer.name, 0)
    if digits and outer.family == "decimal" and not outer.parameters:
        return inner.family == "integer"
    if digits and room and (inner.family, outer.family) == ("decimal", "integer"):
        return not digits[1] and digits[0] < room[0]
    return bool(digits and room and digits[0] <= room[0] and digits[1] <= room[1])


def only_widens(old: SqlType | None, new: SqlType | None) -> bool:
    """Whether the values stay, and compare and sort as they did."""
    return bool(old and new and old.family == new.family and fits(old, new))


def rejects(call: Call, operand: Term, new: SqlType | None, dialect: Dialect) -> bool:
    """Whether an operation that binds today does not, once an operand has the new type."""
    if new is None or not dialect.strict_types:
        return False
    takes = operator_of(call).takes
    if takes == "numbers":
        return new.family in ("text", "date", "timestamp")
    if takes == "text":
        return operand == call.args[0] and new.family not in ("text", "other", "variant")
    if takes == "alike" or (takes == "equatable" and not dialect.equality_casts):
        others = [type_of(arg) for arg in call.args if arg != operand and not is_quoted(arg)]
        families = {new.family, *(kind.family for kind in others if kind)}
        if new.family == "text" and call.op in ("Add", "Sub"):
            return True
        return "text" in families and not families <= {"text", "other", "variant"}
    return False


def _digits(kind: SqlType) -> tuple[int, int] | None:
    """How many there are before and after the point."""
    if kind.family == "decimal" and kind.parameters:
        precision, scale, *_ = (*kind.parameters, 0)
        return precision - scale, scale
    return (_DIGITS[kind.name], 0) if kind.name in _DIGITS else None
