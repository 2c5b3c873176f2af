"""A record of each place where SQL names a column."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from dbt_bcp.graph.terms import Column, Term

Clause = Literal["select", "where", "join", "group by", "having", "qualify", "order by", "window"]

Binding = Literal[
    "column",  # one input column
    "alias",  # an item of the select list
    "ambiguous",  # one of several open inputs, or an alias that may collide with a column
    "conflict",  # several known columns: the warehouse rejects the query
    "missing",  # nothing
    "star",  # every column of some inputs; `columns` has the known ones
    "opaque",  # named in SQL that is not understood; `columns` has the candidates
    "field",  # a part of a struct or a document; `read` takes it out
]


class Use(Struct, frozen=True):
    """One mention of a column or a star, and what it binds to."""

    name: str  # normalized; `*` for a star
    binding: Binding
    columns: tuple[Column, ...]
    clause: Clause
    start: int  # the name's place in the compiled SQL, half open; -1 where it has none
    end: int
    query: str  # identifies the SELECT that holds it
    item: str | None = None  # the output column that it is part of, in the select list
    qualifier: str | None = None
    read: Term | None = None
    is_sort_key: bool = False  # a bare name as a whole key, which prefers an output column
    is_contested: bool = False  # it is taken for a selected column, but several inputs have it

    @property
    def is_listed(self) -> bool:
        """Whether it is a name in a star's EXCLUDE or REPLACE, rather than a value."""
        return self.clause == "select" and self.item is None and self.binding != "opaque"
