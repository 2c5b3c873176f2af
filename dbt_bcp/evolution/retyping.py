"""What a new type does to the values of a column, and to the operations on it."""

from __future__ import annotations

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.equality import ignores_spelling
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import Call, Term
from dbt_bcp.graph.type_inference import family_of, is_quoted
from dbt_bcp.graph.types import SqlType, fits

_NESTED = ("STRUCT", "ARRAY", "LIST", "MAP", "OBJECT", "NESTED")  # `fits` ignores their parts


def only_widens(old: SqlType | None, new: SqlType | None) -> bool:
    """Whether the values stay, and compare and sort as they did."""
    if old is None or new is None or old.name in _NESTED:
        return False
    return (old.family, old.is_padded) == (new.family, new.is_padded) and fits(old, new)


def keeps_result(call: Call, old: SqlType | None, new: SqlType | None) -> bool:
    """Whether a call gives what it did, once an operand has the new type.

    A wider type may spell a value otherwise: 1.500 becomes 1.500000, and so its hash changes.
    """
    if old is None or new is None or not only_widens(old, new):
        return False
    if old.family == "decimal":
        prints_alike = not new.lacks_scale and _scale(old) == _scale(new)
    else:
        prints_alike = old.family != "float" and not old.is_padded
    return old == new or prints_alike or ignores_spelling(call)


def _scale(decimal: SqlType) -> int:
    return next(iter(decimal.parameters[1:]), 0)


def rejects(call: Call, operand: Term, new: SqlType | None, dialect: Dialect) -> bool:
    """Whether the warehouse refuses a call that it takes today, once `operand` has the new type."""
    if new is None or not dialect.strict_types:
        return False
    takes = operator_of(call).takes
    if takes == "numbers":
        return new.family in ("text", "date", "timestamp")
    if takes == "text":
        return operand == call.args[0] and new.family not in ("text", "other", "variant")
    if takes == "alike" or (takes == "equatable" and not dialect.equality_casts):
        others = [arg for arg in call.args if arg != operand and not is_quoted(arg)]
        families = {new.family, *filter(None, map(family_of, others))}
        if new.family == "text" and call.op in ("Add", "Sub"):
            return True
        return "text" in families and not families <= {"text", "other", "variant"}
    return False
