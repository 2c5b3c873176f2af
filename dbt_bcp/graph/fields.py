"""The parts of a value: a struct's fields, a document's keys, an array's elements.

A path names a part, in lower case. Elements have no names, so `lines[1].sku` is at `("sku",)` of
`lines`, just as BigQuery's catalog calls it `lines.sku`.
"""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.graph.terms import Call, Literal, Term

Path = tuple[str, ...]

_OF_JSON = ("JSONExtract", "JSONExtractScalar", "JSONExtractArray", "JSONValueArray")
_BY_KEY = ("Bracket", "StructExtract", "GetExtract", "JSONBExtract", "JSONBExtractScalar")


class Read(NamedTuple):
    """A term that takes a part out of `whole`."""

    whole: Term
    path: Path  # empty for an element


def read_of(term: Term) -> Read | None:
    """`geo.lat`, `geo['lat']`, `lines[1]` or `doc ->> '$.a.b'`. None if the part varies."""
    if not isinstance(term, Call):
        return None
    if name := field_name(term):
        return Read(term.args[0], (name.lower(),))
    match term:
        case Call(op, (whole,)) if op in _OF_JSON and term.flag("expression"):
            keys = _keys(term.flag("expression"))
            return None if keys is None else Read(whole, keys)
        case Call(op, (whole, Literal("number"))) if op in _BY_KEY:
            return Read(whole, ())
        case Call(op, (whole, Literal("string", key))) if op in _BY_KEY and key.isidentifier():
            return Read(whole, (key.lower(),))
    return None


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
        if (name := _word(member.flag("this")))
    }
    return found if len({name.lower() for name in found}) == len(term.args) else {}


def _word(constant: object) -> str | None:
    is_name = isinstance(constant, Call) and constant.op == "Identifier"
    return str(constant.flag("this")) if isinstance(constant, Call) and is_name else None
