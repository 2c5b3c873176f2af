"""Names as loaders respell them, and what a constraint's name says about it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from dbt_bcp.migrations.database import ConstraintKind

# The first or last word of a name, by PostgreSQL, MySQL, Django, Alembic, Rails, Prisma and Knex.
_KINDS: dict[str, ConstraintKind] = {
    **dict.fromkeys(("pkey", "pk", "primary", "key", "uniq", "unique", "uq", "uk"), "unique"),
    **dict.fromkeys(("fkey", "fk", "foreign", "ibfk"), "foreign_key"),
    **dict.fromkeys(("check", "ck", "chk"), "check"),
    **dict.fromkeys(("idx", "ix", "index", "like", "excl"), "index"),
}
_VIEW_MARKS = ("v", "vw", "view", "views", "mv", "mview", "matview")
_FILLERS = ("on", "and", "rails")
_HASH = re.compile(r"(?=.*\d)[0-9a-f]{8,}|\d+")


def folded(name: str) -> str:
    """What is left of a name, whichever way a loader spells it.

    >>> folded("OrderItem") == folded("ORDER_ITEM")
    True
    """
    return "".join(filter(str.isalnum, name.casefold())) or name


def snake_case(name: str) -> str:
    """
    >>> snake_case("createdAt"), snake_case("HTTPStatus")
    ('created_at', 'http_status')
    """
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


class Hint(NamedTuple):
    """What a name says of its constraint."""

    kind: ConstraintKind | None
    columns: tuple[str, ...]
    names_table: bool
    rest: tuple[str, ...]  # the words that are not accounted for


def hint(name: str, table: str, columns: Iterable[str]) -> Hint:
    """
    >>> hint("orders_shop_id_code_5d1c7a2b_uniq", "orders", ["id", "shop_id", "code"])
    Hint(kind='unique', columns=('shop_id', 'code'), names_table=True, rest=())
    >>> hint("total_not_negative", "orders", ["total"])
    Hint(kind=None, columns=('total',), names_table=False, rest=('not', 'negative'))
    """
    words = [word for word in name.lower().split("_") if word and not _HASH.fullmatch(word)]
    if "fk" in words[1:]:  # Django goes on with the parent's name
        words = words[: words.index("fk", 1) + 1]
    end = next((at for at in (0, -1) if words and words[at] in _KINDS), None)
    kind = None if end is None else _KINDS[words.pop(end)]
    known = {folded(column): column for column in columns}
    found, rest, names_table = [], [], False
    while words:
        starts = ["".join(words[:count]) for count in range(len(words), 0, -1)]
        if not names_table and folded(table) in starts:
            start, names_table = folded(table), True
        elif start := next((each for each in starts if each in known), ""):
            found.append(known[start])
        else:
            start = words[0]
            rest += [] if start in _FILLERS else [start]
        words = words[len(words) - starts.index(start) :]
    return Hint(kind, tuple(found), names_table, tuple(rest))


def names_enum(enum: str, table: str, column: str) -> bool:
    """Whether an enum type is called after this column.

    >>> [names_enum(enum, "orders", "status") for enum in ("OrderStatus", "status", "user_status")]
    [True, False, False]
    """
    stem = folded(enum).removeprefix("enum").removesuffix("enum")
    is_own = "_" in snake_case(column) and stem == folded(column)
    return is_own or any(stem == each + folded(column) for each in _singulars(table))


def is_named_after(name: str, table: str) -> bool:
    """
    >>> is_named_after("open_order_totals", "orders"), is_named_after("borders", "orders")
    (True, False)
    """
    words = snake_case(name).split("_")
    runs = {"".join(words[i:j]) for j in range(len(words) + 1) for i in range(j)}
    return not runs.isdisjoint(_singulars(table))


def is_named_as_a_view(name: str) -> bool:
    return any(word in _VIEW_MARKS for word in snake_case(name).split("_"))


def is_primary_key(name: str) -> bool:
    return not {"pkey", "pk", "primary"}.isdisjoint(name.lower().split("_"))


def key_names(table: str) -> tuple[str, ...]:
    """What a table's primary key is called by convention."""
    return ("id", *(f"{each}_id" for each in _singulars(table)))


def _singulars(table: str) -> tuple[str, ...]:
    table = folded(table)
    plural = (f"{table[:-3]}y",) if table.endswith("ies") else ()
    return (table, table.removesuffix("s"), table.removesuffix("es"), *plural)
