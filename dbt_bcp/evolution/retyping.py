"""What a new type does to the values of a column, and to the operations on it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from dbt_bcp.graph.aggregates import measure_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.equality import ignores_spelling
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import NULL, Call, Term
from dbt_bcp.graph.type_inference import family_of, is_quoted, type_of
from dbt_bcp.graph.types import INTERVAL, SqlType, fits

_NESTED = ("STRUCT", "ARRAY", "LIST", "MAP", "OBJECT", "NESTED")  # `fits` ignores their parts
_TAKE_ANYTHING = ("AnyValue", "FirstValue", "LastValue", "Distinct", "Filter", "IgnoreNulls")
_PICK_A_ROW = ("Min", "Max", "Lag", "Lead", "ArrayAgg")
_CHOOSE = ("Case", "Coalesce", "Nullif", "Greatest", "Least", *_PICK_A_ROW)


def only_widens(old: SqlType | None, new: SqlType | None) -> bool:
    """Whether the values stay, and compare and sort as they did."""
    if old is None or new is None or old.name in _NESTED:
        return False
    return (old.family, old.is_padded) == (new.family, new.is_padded) and fits(old, new)


def loses_values(old: SqlType | None, new: SqlType | None) -> bool:
    """Whether a value may be rounded, cut or respelled on its way to the new type and back.

    One that is too large or too long is not: the warehouse refuses to convert it.
    """
    if old is None or new is None or fits(old, new):
        return False
    if old.family == "integer" and new.family in ("integer", "decimal"):
        return False
    if old.family == new.family == "decimal" and not (old.lacks_scale or new.lacks_scale):
        return _scale(new) < _scale(old)
    return old.family != "text" or new.family != "text"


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


def takes(call: Call, retyped: Collection[Term], old: SqlType | None, new: SqlType | None) -> bool:
    """Whether a call is known to run once its `retyped` arguments have the new type."""
    if new is None:
        return False
    if call.op in _TAKE_ANYTHING:
        return True
    is_alike = stays_alike(old, new)
    others = [arg for arg in _values(call) if arg not in retyped and arg != NULL]
    if call.op in _CHOOSE:
        fitting = (_group(type_of(arg)) == _group(new) or _suits(arg, new) for arg in others)
        return _group(new) is not None and (is_alike or all(fitting))
    if new.is_time and call.op in ("Add", "Sub"):
        return is_alike and all(type_of(arg) == INTERVAL for arg in others)
    # PostgreSQL has no remainder of a float, and rounds one only to a whole number.
    is_exact_only = call.op == "Mod" or (call.op == "Round" and bool(others))
    if shifts_a_date(call, retyped) or (new.family == "float" and is_exact_only):
        return False
    return new.is_number and (is_alike or all(_group(type_of(a)) == "number" for a in others))


def shifts_a_date(call: Call, retyped: Collection[Term]) -> bool:
    """`a_date + n` takes an integer, and not even a bigint."""
    dates = (arg for arg in call.args if arg not in retyped and family_of(arg) == "date")
    return call.op in ("Add", "Sub") and any(dates)


def stays_alike(old: SqlType | None, new: SqlType | None) -> bool:
    """Whether a union of the two types is known to work."""
    return _group(old) == _group(new) is not None


def _group(kind: SqlType | None) -> str | None:
    """Every warehouse compares and mixes the types of one group."""
    if kind is None or kind.family in ("other", "variant", "boolean"):
        return None
    return "number" if kind.is_number else "time" if kind.is_time else kind.family


def _suits(value: Term, kind: SqlType) -> bool:
    return is_quoted(value) and kind.family == "text"


def _values(call: Call) -> Sequence[Term]:
    """The arguments that must agree in type: of a CASE its results, and not `lag`'s offset."""
    if call.op == "Case":
        return (*call.args[1:-1:2], call.args[-1])
    measure = measure_of(call) if call.op in ("Lag", "Lead") else None
    return (call.args[0], measure.default or NULL) if measure else call.args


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
