"""What a new type does to the values of a column, and to the operations on it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from dbt_bcp.graph.aggregates import measure_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.equality import ignores_spelling
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import NULL, Call, Literal, Term
from dbt_bcp.graph.type_inference import family_of, is_quoted, type_of
from dbt_bcp.graph.types import INT, INTERVAL, SqlType, fits

_NESTED = ("STRUCT", "ARRAY", "LIST", "MAP", "OBJECT", "NESTED")  # `fits` ignores their parts
_BYTES = ("BINARY", "VARBINARY", "BLOB", "BIT")
_TAKE_ANYTHING = ("AnyValue", "FirstValue", "LastValue", "Distinct", "Filter", "IgnoreNulls")
_PICK_A_ROW = ("Min", "Max", "Lag", "Lead", "ArrayAgg")
_CHOOSE = ("Case", "Coalesce", "Nullif", "Greatest", "Least", *_PICK_A_ROW)
_EQUATE = ("EQ", "NEQ", "NullSafeEQ", "In")
_ORDER = ("LT", "LTE", "GT", "GTE", "Between")
_SEALED = ("UUID", "JSON", "JSONB", "ENUM", "BOOLEAN")  # PostgreSQL casts none of them unasked
# These see a value's bytes, as may any function that sqlglot does not know, such as `hash`.
_SEE_BYTES = (
    *("Anonymous", "AnonymousAggFunc", "CityHash64", "FarmFingerprint", "HashAgg", "StandardHash"),
    *("BitLength", "ByteLength", "Hex", "LowerHex", "ToBinary"),
    *("BitwiseCount", "BitwiseLeftShift", "BitwiseNot", "BitwiseRightShift", "Getbit"),
)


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
    return old == new or (not _sees_width(call, old) and (prints_alike or ignores_spelling(call)))


def _sees_width(call: Call, kind: SqlType) -> bool:
    """Text has the same bytes in a longer type, and a number does not."""
    casts_to_bytes = call.type is not None and call.type.name in _BYTES
    sees_bytes = call.op in _SEE_BYTES or casts_to_bytes
    return call.op == "Typeof" or (sees_bytes and kind.family != "text")


def _scale(decimal: SqlType) -> int:
    return next(iter(decimal.parameters[1:]), 0)


def takes(call: Call, retyped: Collection[Term], old: SqlType | None, new: SqlType | None) -> bool:
    """Whether a call is known to run once its `retyped` arguments have the new type."""
    if new is None or any(condition in retyped for condition in _conditions(call)):
        return False
    if call.op in _TAKE_ANYTHING:
        return call.op != "Distinct" or compares(new, in_order=False)
    if call.op in ("Lag", "Lead") and any(offset in retyped for offset in call.args[1:2]):
        return False
    is_alike = stays_alike(old, new)
    others = [arg for arg in _values(call) if arg not in retyped and arg != NULL]
    if call.op in _CHOOSE:
        fitting = (_group(type_of(arg)) == _group(new) or _suits(arg, new) for arg in others)
        return _group(new) is not None and (is_alike or all(fitting))
    if new.is_time and call.op in ("Add", "Sub"):
        return is_alike and all(type_of(arg) == INTERVAL for arg in others)
    # PostgreSQL has no remainder of a float, and rounds one only to a whole number.
    is_exact_only = call.op == "Mod" or (call.op == "Round" and bool(others))
    if new.family == "float" and is_exact_only:
        return False
    if call.op == "Round" and any(digits in retyped for digits in call.args[1:]):
        return new.family == "integer" and fits(new, INT)
    return new.is_number and (is_alike or all(_group(type_of(a)) == "number" for a in others))


def accepts(
    call: Call,
    retyped: Collection[Term],
    old: SqlType | None,
    new: SqlType | None,
    labels: Collection[str],
) -> bool:
    """As `takes`, for a call whose result keeps its type. `labels` are those of a new enum."""
    if call.op in ("IsNull", "Count") or (call.type and call.type.family == "text"):
        return True
    if new is None:
        return False
    if call.op == "Ordered":
        return compares(new, in_order=True)
    if call.op not in (*_EQUATE, *_ORDER):
        if call.type:  # a cast, which may also fail on a value
            return stays_alike(new, call.type)
        is_text = new.family == "text"
        wants_text = operator_of(call).takes == "text" and [*retyped] == [call.args[0]]
        return is_text and (wants_text or stays_alike(old, new))

    def fitting(arg: Term) -> bool:
        is_label = isinstance(arg, Literal) and arg.text in labels
        kind = None if is_quoted(arg) else type_of(arg)
        is_same = kind == new and new.name != "ENUM"
        return is_label or is_same or _suits(arg, new) or stays_alike(kind, new)

    others = (arg for arg in call.args if arg not in retyped and arg != NULL)
    is_defined = compares(new, in_order=call.op in _ORDER)
    return is_defined and (stays_alike(old, new) or all(map(fitting, others)))


def compares(kind: SqlType | None, in_order: bool) -> bool:
    """Whether its values are known to be comparable. An enum's order is not that of its text."""
    plain = ("UUID", "BOOLEAN", "JSONB", "TIME", *(() if in_order else ("ENUM",)))
    return kind is not None and (_group(kind) is not None or kind.name in plain)


def _conditions(call: Call) -> Sequence[Term]:
    return {"Case": call.args[:-1:2], "Filter": call.args[1:]}.get(call.op, ())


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


def rejects(
    call: Call, operand: Term, new: SqlType | None, dialect: Dialect, retyped: Collection[Term]
) -> bool:
    """Whether the warehouse refuses a call that it takes today, once `operand` has the new type.

    `retyped` has the arguments that any event retypes, whose present types prove nothing.
    """
    if new is None or not dialect.strict_types:
        return False
    takes = operator_of(call).takes
    is_sealed = dialect.name == "postgres" and new.name in _SEALED
    if takes == "numbers":
        return is_sealed or new.family in ("text", "date", "timestamp")
    if takes == "text":
        is_no_text = is_sealed or new.family not in ("text", "other", "variant")
        return operand == call.args[0] and is_no_text
    if takes == "alike" or (takes == "equatable" and not dialect.equality_casts):
        others = [a for a in call.args if a != operand and a not in retyped and not is_quoted(a)]
        if dialect.name == "postgres" and call.op not in ("Add", "Sub"):  # `jsonb - 1` is valid
            kinds = filter(None, map(type_of, others))
            if any(_never_meet(new, kind) for kind in kinds):
                return True
        families = {new.family, *filter(None, map(family_of, others))}
        if new.family == "text" and call.op in ("Add", "Sub"):
            return True
        return "text" in families and not families <= {"text", "other", "variant"}
    return False


def _never_meet(one: SqlType, other: SqlType) -> bool:
    """Whether PostgreSQL is known to have no type that both are cast to."""
    kinds = {_group(each) or each.name for each in (one, other)}
    return len(kinds) == 2 and kinds <= {"number", "time", "text", *_SEALED}
