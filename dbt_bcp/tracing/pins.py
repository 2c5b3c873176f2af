"""A pin carries the warehouse's answer upstream: the values that some rows have for some terms.

    select customer_id from orders where total < 0      gives 4 and 9
    customer_id in (4, 9)                               is the pin, on any term of that value

Values that cannot or must not be written as literals stay in the warehouse, as a subquery.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.graph.syntax import cast
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Call,
    Literal,
    Term,
    all_of,
    any_of,
    call,
    disjuncts,
    is_null,
    number,
    string,
)
from dbt_bcp.graph.types import DATE, SqlType

Row = tuple[Term, ...]
_WORDS = re.compile(r"[\w .@]*")
# Quotes do not always make these text. A backslash escapes or not by a session's settings, Spark
# expands `${name}`, and someone may paste a query where Jinja is rendered.
_ACTIVE = frozenset("\\{")


class Queried(Term, frozen=True, cache_hash=True):
    """Whether a query has a row with the values of `terms`, where NULL equals NULL."""

    terms: tuple[Term, ...]
    sql: str  # its columns are `key_name(0)`, `key_name(1)`, ...
    has_nulls: tuple[bool, ...]

    @property
    def parts(self) -> tuple[Term, ...]:
        return self.terms

    def with_parts(self, parts: tuple[Term, ...]) -> Term:
        return replace(self, terms=parts)


def key_name(index: int) -> str:
    return f"bcp_{index + 1}"


class Pin(Struct, frozen=True):
    """The distinct values of some terms, among `total` rows."""

    values: tuple[Row, ...] | Queried
    total: int
    is_sampled: bool = False  # there are more

    def on(self, terms: Sequence[Term]) -> tuple[Term, ...]:
        """Conjuncts that are TRUE where the terms have those values.

        Each term gets a list of its own too, which a warehouse can push down to a scan.
        """
        if isinstance(self.values, Queried):
            return (self.values.with_parts(tuple(terms)),)
        lists = [tuple(dict.fromkeys(values)) for values in zip(*self.values, strict=True)]
        conjuncts = list(map(_among, terms, lists))
        varying = [index for index, values in enumerate(lists) if len(values) > 1]
        if len(varying) > 1:
            first, *rest = sorted(varying, key=lambda index: -len(lists[index]))
            groups: dict[Row, list[Term]] = {}
            for row in self.values:
                groups.setdefault(tuple(row[index] for index in rest), []).append(row[first])
            conjuncts.append(
                any_of(
                    all_of(
                        [
                            *(_among(terms[i], [v]) for i, v in zip(rest, shared, strict=True)),
                            _among(terms[first], values),
                        ]
                    )
                    for shared, values in groups.items()
                )
            )
        return tuple(conjuncts)

    def off(self, terms: Sequence[Term]) -> Term:
        """TRUE where they have other values."""
        return is_not_true(all_of(self.on(terms)))


def is_not_true(condition: Term) -> Term:
    return call("EQ", call("Case", condition, number(1), number(0)), number(0))


def _among(term: Term, values: Sequence[Term]) -> Term:
    present = [value for value in values if value != NULL]
    tests = [call("EQ" if len(present) == 1 else "In", term, *present)] if present else []
    return any_of([*tests, is_null(term)] if NULL in values else tests)


def literal(value: object) -> Term | None:
    """A driver's value as a constant of its type, if SQL has one."""
    match value:
        case None:
            return NULL
        case bool():
            return TRUE if value else FALSE
        case int():
            return number(value)
        case float() | Decimal():
            return number(value) if Decimal(value).is_finite() else None
        case str():
            is_inert = value.isprintable() and _ACTIVE.isdisjoint(value)
            return string(value) if is_inert and len(value) <= 1000 else None
        case datetime():
            kind = SqlType("timestamp", "TIMESTAMPTZ" if value.tzinfo else "TIMESTAMP")
            return cast(string(value.isoformat(" ")), kind)
        case date():
            return cast(string(value.isoformat()), DATE)
    return None


def listed_texts(conditions: Sequence[Term], term: Term) -> set[str]:
    """The texts by which the conditions pick values of the term. Those have found their rows."""
    return {
        value.text
        for condition in conditions
        for test in disjuncts(condition)
        if isinstance(test, Call) and test.op in ("EQ", "In") and test.args[0] == term
        for value in test.args[1:]
        if isinstance(value, Literal) and value.kind == "string"
    }


def survives(value: object) -> bool:
    """Whether its literal surely equals it. Drivers round, and turn other types into text."""
    if isinstance(value, str):
        return _WORDS.fullmatch(value) is not None
    if type(value) is date:
        return date.min < value < date.max  # those two stand for infinity
    return value is None or type(value) in (bool, int)
