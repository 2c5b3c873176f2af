"""Where `a = b` does not make `a` and `b` one value.

Equal values may differ in *spelling*: 1.0 and 1.00, 0.0 and -0.0, '1 month' and '30 days'. And a
comparison of two types converts one side, so 1 equals both '1' and '01'.
"""

from __future__ import annotations

from collections.abc import Collection

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.terms import Call, Exists, Term
from dbt_bcp.graph.type_inference import family_of, is_quoted, type_of
from dbt_bcp.graph.types import SqlType, fits

# Equal arguments give the very same result.
_COMPARE = frozenset((*COMPARISONS, "NullSafeEQ", "In", "IsNull", "And", "Or", "Not", "Count"))
# Equal arguments give equal results.
_CHOOSE = frozenset(
    "Case Coalesce Nullif Greatest Least Lower Upper Trim Ordered Order Window".split()  # noqa: SIM905
)
# Equal numbers do.
_COMPUTE = frozenset(
    """Add Sub Mul Div IntDiv SafeDivide Mod Neg Abs Sign Round Floor Ceil Sqrt Ln Log Exp Pow
    """.split()  # noqa: SIM905
)


def has_one_spelling(kind: SqlType | None, dialect: Dialect) -> bool:
    """Whether equal values of a type are the same to every function. Assumed, if it is unknown."""
    if kind is None or kind.family == "text":
        is_ragged = kind is not None and kind.is_padded and not kind.parameters
        return not dialect.loose_collation and not is_ragged
    if kind.family == "timestamp":
        return not (kind.has_zone and dialect.keeps_time_zones)
    if kind.family == "decimal":
        return not kind.lacks_scale
    return kind.family in ("integer", "boolean", "date") or kind.name in ("UUID", "TIME")


def ignores_spelling(call: Call) -> bool:
    """Whether equal arguments give equal results, however they are spelled."""
    if call.op in _COMPARE or call.op in _CHOOSE:
        return True
    if call.type is not None and call.type.family == family_of(call.args[0]) == "text":
        return True
    is_numeric = call.op in _COMPUTE or (call.type is not None and call.type.is_number)
    return is_numeric and not {"other", "variant", "text", "timestamp"} & {
        *map(family_of, call.args)
    }


def keeps_equality(term: Term, parts: Collection[Term], dialect: Dialect) -> bool:
    """Whether the term stays equal when these parts of it are replaced by equal values.

    With PostgreSQL's `numeric`, `n + 1` does, and `cast(n as text)` does not.
    """
    varied = {part for part in parts if not has_one_spelling(type_of(part), dialect)}

    def varies(part: Term) -> bool | None:
        """Whether its spelling may vary; None if its value may."""
        if part in varied:
            return True
        below = {*map(varies, part.parts)}
        if None in below or True not in below:
            return None if None in below else False
        if isinstance(part, Exists) or (isinstance(part, Call) and part.op in _COMPARE):
            return False
        return True if isinstance(part, Call) and ignores_spelling(part) else None

    return not varied or varies(term) is not None


def is_pinned_by(own: Term, other: Term) -> bool:
    """Whether one value of `other` equals at most one of `own`. Assumed, if a type is unknown."""
    mine, theirs = type_of(own), type_of(other)
    if mine is None or theirs is None or mine == theirs or is_quoted(other):
        return True
    if mine.family == "text":  # a char(3) 'a' equals both 'a' and 'a '
        return theirs.family == "text" and (mine.is_padded or not theirs.is_padded)
    if theirs.family == "text":  # the text is converted
        return True
    if mine.is_number and theirs.is_number:
        return theirs.family != "float" or mine.family == "float" or fits(mine, theirs)
    if mine.is_time and theirs.is_time:  # a local time that is skipped in spring becomes another
        return mine.family == "date" or mine.has_zone or not theirs.has_zone
    return mine.name == theirs.name or (mine.family == "boolean" and theirs.is_number)


def is_interchangeable(one: Term, other: Term) -> bool:
    """Whether `one = other` pairs each value of either with at most one of the other."""
    return is_pinned_by(one, other) and is_pinned_by(other, one)
