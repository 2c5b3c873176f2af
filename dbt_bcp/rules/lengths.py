"""How long a text can be, by the way it is made: `left(code, 5)` has at most five characters.

Of a form or a dialect without an entry nothing is claimed. DuckDB's and PostgreSQL's entries are
from execution, by tests/warehouses/test_lengths.py, and the others from the vendor's reference.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.signatures import Signature, number_of, shape_of, signature
from dbt_bcp.graph.terms import NULL, Call, Literal, Term
from dbt_bcp.graph.type_inference import results_of


class Length(NamedTuple):
    """The bounds on a value's number of characters, unless it is NULL."""

    least: int
    most: int


_COUNT_CHARACTERS = ("duckdb", "postgres", "snowflake", "bigquery", "redshift")
_SIZED_CASTS = ("postgres", "snowflake", "redshift")  # cut the text, or fail; DuckDB ignores a size
_HEX_MD5 = ("duckdb", "postgres", "snowflake", "redshift")  # BigQuery's gives bytes
_MEASURES = ("length(x)", "char_length(x)")


def compared_length(op: str, left: Term, right: Term, dialect: Dialect) -> bool | None:
    """What a comparison such as `length(...) > 5` gives whenever it is not NULL, if that is known.

    >>> from dbt_bcp.graph.dialects import dialect_named
    >>> from dbt_bcp.graph.terms import number, string
    >>> length = Call("Length", (string("abc"),), (("this", "one", 1),))
    >>> compared_length("GT", length, number(5), dialect_named("duckdb"))
    False
    """
    if not isinstance(left, Call) or left.op != "Length" or (limit := number_of(right)) is None:
        return None
    if dialect.functions_of not in _COUNT_CHARACTERS:
        return None
    is_measure = any(_has_form(left, form, dialect) for form in _MEASURES)
    if not is_measure or (length := length_of(left.args[0], dialect)) is None:
        return None
    nearest = min(max(limit, length.least), length.most)
    answers = {COMPARISONS[op](n, limit) for n in (*length, nearest)}
    return answers.pop() if len(answers) == 1 else None


def length_of(term: Term, dialect: Dialect) -> Length | None:
    if isinstance(term, Literal):
        return _of_literal(term)
    if not isinstance(term, Call):
        return None
    if term.op in ("Cast", "TryCast"):
        return _of_cast(term, dialect)
    if term.op in ("Case", "Coalesce"):
        return _of_choice([part for part in results_of(term) if part != NULL], dialect)
    bounds = (bound for form, bound in _FORMS.items() if _has_form(term, form, dialect))
    return next((bound(term, dialect) for bound in bounds), None)


def _of_literal(term: Literal) -> Length | None:
    """Warehouses differ on escapes, and on whether trailing blanks count."""
    text = term.text
    is_plain = text.isascii() and text.isprintable() and "\\" not in text and text == text.rstrip()
    return Length(len(text), len(text)) if term.kind == "string" and is_plain else None


def _of_cast(cast: Call, dialect: Dialect) -> Length | None:
    kind = cast.type
    if kind is None or kind.name not in ("TEXT", "VARCHAR", "CHAR") or len(cast.args) > 1:
        return None
    if kind.parameters and dialect.functions_of in _SIZED_CASTS:
        return Length(0, kind.parameters[0])
    may_cut = kind.is_padded or kind.parameters or dialect.default_text_length
    return (_shortened if may_cut else _unchanged)(cast, dialect)


def _of_choice(results: list[Term], dialect: Dialect) -> Length | None:
    lengths = [length for result in results if (length := length_of(result, dialect))]
    if not lengths or len(lengths) < len(results):
        return None
    return Length(min(each.least for each in lengths), max(each.most for each in lengths))


def _unchanged(call: Call, dialect: Dialect) -> Length | None:
    return length_of(call.args[0], dialect)


def _shortened(call: Call, dialect: Dialect) -> Length | None:
    whole = length_of(call.args[0], dialect)
    return whole and Length(0, whole.most)


def _counted(call: Call, dialect: Dialect) -> Length:
    return Length(0, int(number_of(call.args[-1]) or 0))


def _hashed(call: Call, dialect: Dialect) -> Length | None:
    return Length(32, 32) if dialect.functions_of in _HEX_MD5 else None


# As in `behaviours.txt`, with a kind in place of each argument.
_FORMS: dict[str, Callable[[Call, Dialect], Length | None]] = {
    "substring(x, x, positive)": _counted,
    "left(x, positive)": _counted,
    "right(x, positive)": _counted,
    "trim(x)": _shortened,
    "ltrim(x)": _shortened,
    "rtrim(x)": _shortened,
    "md5(x)": _hashed,
}


def _has_form(call: Call, form: str, dialect: Dialect) -> bool:
    found = _signature(form, dialect)
    if found is None or shape_of(found.pattern) != shape_of(call):
        return False
    return found.fits(call, lambda _: False)


@cache
def _signature(form: str, dialect: Dialect) -> Signature | None:
    return signature(form, dialect)
