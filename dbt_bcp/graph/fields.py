"""The parts of a value: a struct's fields, a document's keys, an array's elements.

A path names a part, in lower case. Elements have no names, so `lines[1].sku` is at `("sku",)` of
`lines`, just as BigQuery's catalog calls it `lines.sku`.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp, jsonpath
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import Call, Literal, Term

Path = tuple[str, ...]
IMPLIED = "is_implied"  # flags the label that a field takes from its column, as in `struct(a)`

_OF_JSON = ("JSONExtract", "JSONExtractScalar", "JSONExtractArray", "JSONValueArray")
_BY_KEY = ("Bracket", "StructExtract", "GetExtract", "JSONBExtract", "JSONBExtractScalar")
_BY_PATH = ("json_value", "json_query")  # which sqlglot would print under other names
READS = frozenset(("Dot", "Anonymous", *_OF_JSON, *_BY_KEY))
"""The operators that may take a part out of their first argument."""
# These give their first argument from some row, or an array of it.
_OF_SOME_ROW = (
    *("AnyValue", "ArrayAgg", "FirstValue", "LastValue", "Lag", "Lead"),
    *("Order", "Limit", "IgnoreNulls"),
)


class Read(NamedTuple):
    """A term that takes a part out of `whole`."""

    whole: Term
    path: Path  # empty for an element


def read_of(term: Term) -> Read | None:
    """`geo.lat`, `geo['lat']`, `lines[1]` or `doc ->> '$.a.b'`. None if the part varies."""
    keys: Path | None
    if not isinstance(term, Call) or term.op not in READS:
        return None
    if name := field_name(term):
        return Read(term.args[0], (name.lower(),))
    match term:
        case Call(op, (whole,)) if op in _OF_JSON and term.flag("expression"):
            keys = _keys(term.flag("expression"))
        case Call("Anonymous") if str(term.flag("this")).lower() not in _BY_PATH:
            return None
        case Call(_, (whole, Literal("number"))):
            keys = ()
        case Call(_, (whole, Literal("string", key))) if key.isidentifier():
            keys = (key.lower(),)
        case Call(op, (whole, Literal("string", text))) if op not in _BY_KEY and text[:1] == "$":
            keys = _keys_in(text)
        case _:
            return None
    return None if keys is None else Read(whole, keys)


@lru_cache(maxsize=4096)
def _keys_in(json_path: str) -> Path | None:
    try:
        read = to_term(exp.JSONExtract(this=exp.Null(), expression=jsonpath.parse(json_path)))
    except SqlglotError:
        return None
    return found.path if (found := read_of(read)) else None


def _keys(json_path: Call) -> Path | None:
    keys = []
    for step in json_path.flag("expressions") or ():
        if step.op == "JSONPathKey" and isinstance(key := step.flag("this"), str):
            keys.append(key.lower())
        elif step.op != "JSONPathRoot" and not isinstance(step.flag("this"), int):
            return None  # a wildcard, a slice or a search
    return tuple(keys)


def field_name(term: Term) -> str | None:
    """The `lat` of `geo.lat`, as it is written."""
    is_dot = isinstance(term, Call) and term.op == "Dot" and len(term.args) == 1
    return _word(term.flag("expression")) if isinstance(term, Call) and is_dot else None


def members(term: Term) -> dict[str, Term]:
    """The fields of `struct(a as x, b as y)`. Nothing unless each has a name of its own."""
    if not isinstance(term, Call) or term.op != "Struct":
        return {}
    found = {
        name: member.args[0]
        for member in term.args
        if isinstance(member, Call) and member.op == "PropertyEQ"
        if member.args  # the variable of a lambda is none
        if (name := _word(member.flag("this")))
    }
    return found if len({name.lower() for name in found}) == len(term.args) else {}


def passed_on(term: Term) -> tuple[Term, ...]:
    """The operands that a call may give as they are, and so with their fields."""
    match term:
        case Call("Case", args):
            return (*args[1::2], args[-1])
        case Call("Coalesce" | "Array", args):
            return args
        case Call("Lag" | "Lead", (value, _, default)):
            return value, default
        case Call(op, args) if op in _OF_SOME_ROW:
            return args[:1]
    return ()


def _word(constant: object) -> str | None:
    is_name = isinstance(constant, Call) and constant.op == "Identifier"
    return str(constant.flag("this")) if isinstance(constant, Call) and is_name else None
