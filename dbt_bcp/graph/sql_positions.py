"""How a node's SQL is written, as far as editing it needs to know. Places are as in `Use`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from msgspec import Struct
from sqlglot import exp

from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.terms import Term
from dbt_bcp.graph.uses import Use


class Item(Struct, frozen=True):
    """An item of a select list, or of a star's REPLACE or RENAME."""

    index: int
    name: str
    term: Term  # over the select's inputs
    start: int  # of the identifier that gives it its name
    end: int
    is_aliased: bool
    is_modifier: bool = False


class Pattern(Struct, frozen=True):
    """The ILIKE of a star."""

    text: str
    among: Schema

    def picks(self, name: str) -> bool:
        """
        >>> [Pattern("%_id", Schema()).picks(name) for name in ("USER_ID", "paid", "id")]
        [True, True, False]
        """
        pieces = ({"%": ".*", "_": "."}.get(letter) or re.escape(letter) for letter in self.text)
        return re.fullmatch("".join(pieces), name, re.IGNORECASE | re.DOTALL) is not None


class Star(Struct, frozen=True):
    """A `*` or `t.*` in a select list."""

    index: int
    schema: Schema  # over the select's inputs, after EXCLUDE, REPLACE and RENAME
    start: int
    qualifier: str | None
    pattern: Pattern | None = None


class Ordinal(Struct, frozen=True):
    """The 2 of `group by 2` or `order by 2`."""

    position: int  # from 1
    start: int
    end: int
    clause: str
    schema: Schema  # the columns that it counts


class Select(Struct, kw_only=True):
    """One SELECT. Lowering fills it in, clause by clause."""

    id: str  # as in `Use.query`
    width: int  # how many items its list has
    tables: Mapping[str, Schema]  # its inputs, by alias
    items: list[Item] = []
    stars: list[Star] = []
    lists_keys: bool = False  # it has a GROUP BY, other than GROUP BY ALL
    is_restated: bool = False  # its list is not the one in the text, so it cannot be edited
    project: str = ""  # the axiom that owns its items' columns
    root: str = ""  # its last axiom
    inputs: Schema = Schema()  # all that FROM gives
    schema: Schema = Schema()


class ColumnList(Struct, frozen=True):
    """The names in `as t(a, b)`, which go by position."""

    names: tuple[tuple[str, int, int], ...]  # with their places
    schema: Schema  # before these names replace its own


class TableUse(Struct, frozen=True):
    """A table's name in FROM or JOIN."""

    relation: str  # the id of a dbt node or of an external table
    start: int  # of the last part of its name
    end: int


class SqlPositions(Struct, kw_only=True):
    """Where one node's selects, ordinals, column lists, table names and fields stand."""

    selects: list[Select] = []
    ordinals: list[Ordinal] = []
    column_lists: list[ColumnList] = []
    tables: list[TableUse] = []
    fields: list[Use] = []
    # By the id of an `Expand`: its table in FROM, or its call in a select list.
    expansions: dict[str, exp.Expr | Term] = {}
