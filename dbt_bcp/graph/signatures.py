"""Forms of a call, written in SQL with a kind in place of each argument: `left(text, positive)`.

A call has that form if the dialect's parser reads both alike: the same operator, flags and number
of arguments, each of its kind. The head of `behaviours.txt` lists the kinds.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping
from decimal import Decimal, InvalidOperation

import sqlglot
from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.spelling import SPELLING
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import NULL, ROW, Call, Column, Literal, Term, Variable
from dbt_bcp.graph.type_inference import is_quoted, type_of
from dbt_bcp.graph.types import TEXT, SqlType

UNITS = ("day", "year", "quarter", "month", "week", "hour", "minute", "second")
FAMILIES: Mapping[str, tuple[str, ...]] = {
    "text": ("text",),
    "int": ("integer",),
    "exact": ("integer", "decimal"),
    "number": ("integer", "decimal", "float"),
    "moment": ("date", "timestamp"),
    "span": ("INTERVAL",),
    "value": (
        *("text", "integer", "decimal", "float", "boolean", "date", "timestamp"),
        *("INTERVAL", "TIME", "UUID", "BINARY", "VARBINARY", "BIT", "ENUM"),
    ),
}
"""The types of each kind: by family or, for those of no family, by name."""

_CONSTANTS: Mapping[str, Callable[[Decimal], bool]] = {
    "constant": lambda _: True,
    "nonzero": bool,
    "positive": lambda n: n > 0 and n.as_tuple().exponent == 0,
}
_COMPARABLE = {"integer": "number", "decimal": "number", "float": "number", "timestamp": "date"}
MODIFIERS = ("Any", "All", "Tuple", "Collate")  # no values: they change the operator around them
PLACE = re.compile(rf"\b({'|'.join([*FAMILIES, *_CONSTANTS, 'unit', 'x'])})\b(\??)")
"""Where a form has an argument: its kind, and its `?`."""


class Signature(Struct, frozen=True):
    pattern: Call  # its columns are named after kinds
    repeats: bool  # the last argument may come any number of times

    def fits(self, call: Call, is_plain: Callable[[Term], bool]) -> bool:
        """`is_plain` says whether an argument of unknown type counts for a kind with a `?`."""
        extra = len(call.args) - len(self.pattern.args)
        if extra < 0 or (extra and not self.repeats):
            return False
        patterns = self.pattern.args + self.pattern.args[-1:] * extra
        pairs = list(zip(patterns, call.args, strict=True))
        values = [arg for pattern, arg in pairs if _kind(pattern)[0] == "value"]
        return all(_fits(*pair, is_plain) for pair in pairs) and _are_comparable(values)


def signature(text: str, dialect: Dialect) -> Signature | None:
    """None if the dialect has no such syntax."""
    sql = text.replace(", ...", "").replace("unit", UNITS[0])
    sql = PLACE.sub(lambda found: f"{found[1]}_{'maybe' if found[2] else 'known'}", sql)

    def kind(node: exp.Expr) -> Term | None:
        return Column(ROW, node.name) if isinstance(node, exp.Column) else None

    try:
        pattern = to_term(sqlglot.parse_one(sql, read=dialect.sqlglot), kind)
    except SqlglotError:
        return None
    return Signature(pattern, "..." in text) if isinstance(pattern, Call) else None


def shape_of(call: Call) -> Hashable:
    """The operator and its flags, whatever its arguments are."""
    slots = (
        (key, _spelling(value) if slot == "constant" else slot)
        for key, slot, value in call.form
        if value is not False and (call.op, key) != ("Extract", SPELLING)
    )
    return call.op, tuple(slots)


def type_name(term: Term) -> str | None:
    """Its type as `FAMILIES` has it."""
    if (kind := _type_of(term)) is None:
        return None
    return kind.name if kind.family == "other" else kind.family


def number_of(term: Term) -> Decimal | None:
    if isinstance(term, Literal) and term.kind == "number":
        try:
            return Decimal(term.text)
        except InvalidOperation:
            return None
    return None


def _type_of(term: Term) -> SqlType | None:
    """`a || '-'` is text whatever `a` is, though `a || b` may be an array."""
    if (kind := type_of(term)) or not (isinstance(term, Call) and term.op == "DPipe"):
        return kind
    names = set(map(type_name, term.args))
    return TEXT if "text" in names and names <= {None, *FAMILIES["value"]} else None


def _spelling(constant: object) -> object:
    if isinstance(constant, Call) and constant.op == "Var":
        return "unit" if (word := constant.flag("this").lower()).rstrip("s") in UNITS else word
    return constant.lower() if isinstance(constant, str) else constant


def _kind(pattern: Term) -> tuple[str, bool]:
    """Its name, and whether it has a `?`."""
    name, _, mark = pattern.name.rpartition("_") if isinstance(pattern, Column) else ("", "", "")
    return name, mark == "maybe"


def _fits(pattern: Term, arg: Term, is_plain: Callable[[Term], bool]) -> bool:
    if isinstance(pattern, Call):  # the parser wraps some arguments, as in year(to_date(x))
        is_alike = isinstance(arg, Call) and shape_of(arg) == shape_of(pattern)
        return is_alike and isinstance(arg, Call) and Signature(pattern, False).fits(arg, is_plain)
    kind, takes_unknown = _kind(pattern)
    if is_quoted(arg) and (kind == "text" or is_quoted(pattern)):
        constant = arg.value if isinstance(arg, Variable) else arg
        text = constant.text if isinstance(constant, Literal) else ""
        may_be_array = text.startswith("{") and text.endswith("}")
        return not may_be_array and (kind == "text" or text != "")  # '' is NULL to some functions
    if kind in _CONSTANTS:
        return (number := number_of(arg)) is not None and _CONSTANTS[kind](number)
    if kind == "x":
        return not (isinstance(arg, Call) and arg.op in MODIFIERS)
    if kind not in FAMILIES:
        return arg == pattern
    name = type_name(arg)
    return name in FAMILIES[kind] if name else arg == NULL or (takes_unknown and is_plain(arg))


def _are_comparable(values: list[Term]) -> bool:
    """Whether no text has to be cast. A string constant takes on the others' type."""
    names = {type_name(value) for value in values if not is_quoted(value)}
    return len({_COMPARABLE.get(name, name) for name in names if name}) < 2
