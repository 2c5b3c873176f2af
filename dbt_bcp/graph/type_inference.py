"""The type of a term, where every warehouse agrees on its family."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from dbt_bcp.graph.fields import field_name, members
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import (
    NULL,
    Bound,
    Call,
    Column,
    Exists,
    IfIncremental,
    Literal,
    Subquery,
    Term,
    Variable,
)
from dbt_bcp.graph.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    INT,
    TEXT,
    USER_DEFINED,
    Family,
    SqlType,
    struct_type,
)

_DECIMAL = SqlType("decimal", "DECIMAL")
_DOUBLE = SqlType("float", "DOUBLE")
_RAGGED = SqlType("text", "BPCHAR")  # char(n) beside other text: its blanks may or may not count
_NARROW_INTEGERS = ("TINYINT", "SMALLINT", "MEDIUMINT", "INT")


@lru_cache(maxsize=1 << 14)
def type_of(term: Term) -> SqlType | None:
    """None when unsure. The name of a computed type is approximate, and it may lack parameters.

    >>> from dbt_bcp.graph.terms import call, number
    >>> type_of(call("Add", number(1), number("0.5"))).family
    'decimal'
    """
    match term:
        case Column() | Bound():
            return term.type
        case Literal():
            return _of_literal(term)
        case Variable():  # a whole number today may have a fraction tomorrow
            return None if term.value.kind == "number" else _of_literal(term.value)
        case Exists() | Subquery() | IfIncremental():
            return BOOLEAN
        case Call():
            return term.type or _of_call(term)
    return None


def family_of(term: Term) -> Family | None:
    kind = type_of(term)
    return kind.family if kind else None


def is_quoted(term: Term) -> bool:
    """Whether it is a string constant, which takes on the type of whatever it meets."""
    value = term.value if isinstance(term, Variable) else term
    return isinstance(value, Literal) and value.kind == "string"


def results_of(term: Term) -> tuple[Term, ...]:
    """The operands that a CASE, a COALESCE or the like chooses between."""
    is_case = isinstance(term, Call) and term.op == "Case"
    return (*term.parts[1::2], term.parts[-1]) if is_case else term.parts


def common_type(types: Iterable[SqlType | None]) -> SqlType | None:
    """The type to which every warehouse brings values of these types."""
    kinds = set(types)
    known = sorted(filter(None, kinds), key=lambda kind: (kind.parameters, kind.name))
    if len(kinds) < 2 or None in kinds:
        return known[0] if len(known) == len(kinds) == 1 else None
    if known[0].fields and len({kind.field_names for kind in known}) == 1:
        names = known[0].field_names
        return struct_type((n, common_type(kind.field(n) for kind in known)) for n in names)
    if all(kind.family == "text" for kind in known):
        return _RAGGED if any(kind.is_padded for kind in known) else TEXT
    if all(kind.is_time for kind in known):
        stamps = [kind for kind in known if kind.family == "timestamp"]
        return stamps[-1] if len({kind.has_zone for kind in stamps}) == 1 else None
    return _widest_number(known)


def _of_literal(term: Literal) -> SqlType | None:
    if term.kind != "number":
        return {"boolean": BOOLEAN, "string": TEXT}.get(term.kind)
    digits = term.text.lstrip("-")
    if digits.isdecimal():
        return INT if len(digits) < 10 else BIGINT if len(digits) < 19 else _DECIMAL
    if digits.replace(".", "", 1).isdecimal():
        return _DECIMAL
    return _DOUBLE if "e" in digits.lower() else None


def _of_call(term: Call) -> SqlType | None:
    returns = operator_of(term).returns
    if isinstance(returns, SqlType):
        return returns
    if not term.args:
        return None
    first, family = type_of(term.args[0]), family_of(term.args[0])
    match returns or term.op:  # an operator with a rule all its own goes by its name
        case "common":
            return _common(term.args)
        case "widest":
            return _widest_number(map(type_of, term.args))
        case "quotient":
            return _of_quotient(term)
        case "rounded" if family != "integer":  # of an integer, some give a float
            return _widest_number([first])
        case "joined" if all(family_of(arg) == "text" for arg in term.args):
            return TEXT
        case "text" if family == "text":  # these also take bytes, lists or ranges, and return them
            return TEXT
        case "picked" if len(term.args) == 1:
            return first
        case "truncated" if family == "timestamp":  # of a date, some give a timestamp
            return first
        case "Case":
            return _common(results_of(term))
        case "Nullif":  # some warehouses widen the first argument to the second's type
            common = _common(term.args)
            return common if common and common.family == family else None
        case "Sum" if first and family == "integer":
            # Postgres sums bigints to a numeric, whose division does not truncate.
            return BIGINT if first.name in _NARROW_INTEGERS else None
        case "Sum":
            return _widest_number([first])
        case "Struct" if fields := members(term):
            return struct_type((name, type_of(value)) for name, value in fields.items())
        case "Array" if any(kind and kind.fields for kind in map(type_of, term.args)):
            return SqlType("other", "ARRAY", element=_common(term.args))
        case "Dot" if first and first.fields:
            return first.field(field_name(term) or "")
        case "Bracket" if first and first.element and family_of(term.args[-1]) == "integer":
            return first.element if len(term.args) == 2 else None
        case "Dot" | "Bracket" if (
            first == USER_DEFINED or family == "variant" or is_quoted(term.args[-1])
        ):
            return USER_DEFINED
        case "Window" | "Filter":
            return first
        case "Date" if len(term.args) == 1:
            return DATE
    return None


def _of_quotient(term: Call) -> SqlType | None:
    widest = _widest_number(map(type_of, term.args))
    if widest is None:
        return None
    if term.op == "IntDiv":
        return widest if widest.family == "integer" else None
    # An exact quotient is a float in some warehouses and a decimal in others.
    return widest if widest.family == "float" or term.flag("typed") else None


def _common(terms: Iterable[Term]) -> SqlType | None:
    """The type to which SQL brings the branches of a CASE or a COALESCE."""
    values = [term for term in terms if term != NULL]
    kinds = {type_of(term) for term in values if not is_quoted(term)}
    if any(map(is_quoted, values)) and not (kinds and all(k and k.is_time for k in kinds)):
        kinds.add(TEXT)
    return common_type(kinds)


def _widest_number(operands: Iterable[SqlType | None]) -> SqlType | None:
    kinds = []
    for kind in operands:
        if kind is None or not kind.is_number:
            return None
        kinds.append(kind)
    floats = {kind for kind in kinds if kind.family == "float"}
    if floats:
        return floats.pop() if len(floats) == 1 else _DOUBLE
    if any(kind.family == "decimal" for kind in kinds):
        return _DECIMAL
    if not kinds:
        return None
    return INT if all(kind.name in _NARROW_INTEGERS for kind in kinds) else BIGINT
