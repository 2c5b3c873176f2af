"""What a call does in a dialect: when it is NULL, whether it can raise, whether it is one-to-one.

The answers are in `behaviours.txt`. Of a call that has no entry there, nothing is claimed.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import cache, lru_cache, partial
from importlib.resources import files
from typing import Literal as OneOf

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.elements import is_element_test
from dbt_bcp.graph.fields import field_name, members
from dbt_bcp.graph.signatures import FAMILIES, Signature, shape_of, signature, type_name
from dbt_bcp.graph.terms import Call, Term, Unknown
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import SqlType, cannot_fail, is_injective

Nulls = OneOf["unknown", "any", "some", "all", "first", "never"]
OF_DOCUMENT = "of_document"  # a flag of a cast whose operand may be JSON; see `documents.py`


class Behaviour(Struct, frozen=True):
    """A cell of the table, whose head explains the words. The defaults claim nothing."""

    nulls: Nulls = "unknown"
    raises: bool = True
    one_to_one: bool = False


class Row(Struct, frozen=True):
    call: str
    cells: Mapping[str, Behaviour]  # by column


_UNKNOWN = Behaviour()
# AND, OR and CASE follow truth tables that no one word sums up. `rules/logic.py` has them.
_LOGIC = {
    **dict.fromkeys(("And", "Or", "Case"), Behaviour(raises=False)),
    "Not": Behaviour("any", raises=False),
    "IsNull": Behaviour("never", raises=False),
}
_CHOICES = re.compile(r"\{(.*?)\}")


@lru_cache(maxsize=1 << 15)
def behaviour_of(term: Term, dialect: Dialect) -> Behaviour:
    """That of the term's outermost operator.

    >>> from dbt_bcp.graph.dialects import dialect_named
    >>> from dbt_bcp.graph.terms import call, number
    >>> behaviour_of(call("Add", number(1), number(2)), dialect_named("duckdb"))
    Behaviour(nulls='any', raises=False, one_to_one=True)
    """
    if not isinstance(term, Call):
        return _UNKNOWN
    if term.op in _LOGIC:
        return _LOGIC[term.op]
    if is_element_test(term):
        return _LOGIC["IsNull"]
    if term.op in ("Cast", "TryCast"):
        return _of_cast(term, dialect)
    if dialect.has_structs and (found := _of_struct(term)):
        return found
    is_plain = partial(_is_plain, dialect=dialect)
    entries = _entries(dialect).get(shape_of(term), ())
    return next((found for form, found in entries if form.fits(term, is_plain)), _UNKNOWN)


@cache
def rows() -> list[Row]:
    """The table, with each `{a,b}` spelled out."""
    text = files(__package__).joinpath("behaviours.txt").read_text(encoding="utf-8")
    lines = (line for line in text.splitlines() if line and not line.startswith("#"))
    (_, *columns), *body = (re.split(r" {2,}", line) for line in lines)
    return [
        Row(call, {c: _cell(cell) for c, cell in zip(columns, cells, strict=True) if cell != "."})
        for calls, *cells in body
        for call in _spelled_out(calls)
    ]


def entry_in(row: Row, dialect: Dialect) -> Behaviour | None:
    """The dialect's own cell or, failing that, what the standard guarantees."""
    if dialect.functions_of in row.cells:
        return row.cells[dialect.functions_of]
    standard = row.cells.get("standard")
    if standard and standard.nulls == "any" and standard.raises and dialect.lenient_casts:
        return replace(standard, nulls="some")  # NULL in place of the error
    return standard


@cache
def _entries(dialect: Dialect) -> Mapping[Hashable, list[tuple[Signature, Behaviour]]]:
    entries: defaultdict[Hashable, list[tuple[Signature, Behaviour]]] = defaultdict(list)
    for row in rows():
        found = entry_in(row, dialect)
        if found and (form := signature(row.call, dialect)):
            entries[shape_of(form.pattern)].append((form, found))
    return entries


@cache
def _cell(text: str) -> Behaviour:
    word = text.rstrip("!1")
    nulls = msgspec.convert("unknown" if word == "-" else word, Nulls)
    return Behaviour(nulls, "!" in text, "1" in text)


def _spelled_out(calls: str) -> Iterator[str]:
    before, *choice = _CHOICES.split(calls, maxsplit=1)
    if not choice:
        yield before
        return
    for option in choice[0].split(","):
        yield from _spelled_out(before + option + choice[1])


def _of_struct(call: Call) -> Behaviour | None:
    """A struct of NULLs is not NULL, but each field of a NULL struct is."""
    if members(call):
        return Behaviour("never", raises=False)
    if call.op == "PropertyEQ":  # only a label, of one of those fields
        return Behaviour(raises=False)
    return Behaviour("some", raises=False) if field_name(call) else None


def _of_cast(cast: Call, dialect: Dialect) -> Behaviour:
    """A cast goes by its two types, of which there are too many pairs for the table."""
    operand, *options = cast.args
    if options:  # a format, or a default for what does not convert
        return _UNKNOWN
    source, target = type_of(operand), cast.type
    # The width of a computed type is approximate.
    stated = source if not isinstance(operand, Call) else operand.type
    may_fail = not cannot_fail(stated, target)
    is_try = bool(cast.flag("safe"))  # sqlglot calls Spark's plain cast a TryCast too
    gives_null = is_try or dialect.lenient_casts
    # JSON's null casts to SQL's, and its object to no text.
    is_plain = _is_plain(operand, dialect) and not cast.flag(OF_DOCUMENT)
    is_exact = (
        target is not None
        and is_plain
        and not (gives_null and may_fail)
        and not (dialect.empty_string_is_null and target.family == "text")
    )
    raises = not is_try and (may_fail or not is_plain or dialect.types_reject_null)
    one_to_one = is_injective(source, _sized_target(cast, dialect), gives_null)
    one_to_one &= not cast.flag(OF_DOCUMENT)  # 1 and "1" have one text
    return Behaviour("any" if is_exact else "some", raises, one_to_one)


def _sized_target(cast: Call, dialect: Dialect) -> SqlType | None:
    """The type that a cast gives, with the length that the warehouse puts if none is written."""
    kind, length = cast.type, dialect.default_text_length
    if kind and length and kind.family == "text" and not cast.flag("to").flag("expressions"):
        return replace(kind, parameters=(length,))
    return kind


def _is_plain(term: Term, dialect: Dialect) -> bool:
    """Whether it is no array, row or JSON. A column of unknown type is taken to be none."""
    if name := type_name(term):
        return name in FAMILIES["value"]
    if isinstance(term, Unknown):
        if term.kind == "coercion":
            return _is_plain(term.args[0], dialect)
        return term.never_null or term.kind == "ambiguous"
    if not isinstance(term, Call):
        return True
    if field_name(term):  # `doc.a` may be a part of a document
        return False
    values = (*term.args[1::2], term.args[-1]) if term.op == "Case" else term.args
    is_known = behaviour_of(term, dialect) is not _UNKNOWN
    return is_known and all(_is_plain(value, dialect) for value in values)
