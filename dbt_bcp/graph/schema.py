"""The names under which a relation offers its columns.

Without a catalog a source's columns are unknown, and `select *` carries that ignorance along. So
a schema is a list of `Field`s, which are known, and `UnknownColumns`, which stand for whatever else
an open table has:

    select o.*, 1 as one from orders o      UnknownColumns(orders), Field(one)
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.caching import cached
from dbt_bcp.graph.terms import ROW, Column, Term, Unknown
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import SqlType


class Field(Struct, frozen=True):
    name: str
    term: Term
    position_unknown: bool = False  # picked out of a Rest, so its position is unknown
    is_item: bool = False  # an item of the select list being lowered, rather than part of a star


class UnknownColumns(Struct, frozen=True):
    """Any column of `owner` that is asked for, except the `hidden` ones."""

    owner: str
    table: str  # the open relation that these columns come from
    hidden: frozenset[str] = frozenset()
    hints: frozenset[str] = frozenset()  # the columns that YAML lists
    # The catalog lists the table, but may be stale: a name that binds nowhere else binds here.
    is_fallback: bool = False


class Schema(Struct, frozen=True, dict=True):
    entries: tuple[Field | UnknownColumns, ...] = ()

    @cached
    def fields(self) -> tuple[Field, ...]:
        return tuple([entry for entry in self.entries if isinstance(entry, Field)])

    @cached
    def unknown_columns(self) -> tuple[UnknownColumns, ...]:
        return tuple(entry for entry in self.entries if isinstance(entry, UnknownColumns))

    @cached
    def is_open(self) -> bool:
        return any(not rest.is_fallback for rest in self.unknown_columns)

    @cached
    def _terms(self) -> dict[str, tuple[Term, ...]]:
        terms: dict[str, tuple[Term, ...]] = {field.name: (field.term,) for field in self.fields}
        if len(terms) == len(self.fields):
            return terms
        terms.clear()
        for field in self.fields:
            if field.term not in (found := terms.get(field.name, ())):
                terms[field.name] = (*found, field.term)
        return terms

    def known(self, name: str) -> tuple[Term, ...]:
        """The columns that certainly have this name."""
        return self._terms.get(name, ())

    def possible(self, name: str, *, stale: bool = False) -> tuple[Term, ...]:
        """The columns that may have it; with `stale`, also if the catalog is out of date."""
        unknown_columns = (
            r for r in self.unknown_columns if name not in r.hidden and (stale or not r.is_fallback)
        )
        return tuple(dict.fromkeys(Column(rest.owner, name) for rest in unknown_columns))

    def candidates(self, name: str) -> tuple[Term, ...]:
        return self.known(name) or self.possible(name) or self.possible(name, stale=True)

    def is_hinted(self, name: str) -> bool:
        return any(name in rest.hints and name not in rest.hidden for rest in self.unknown_columns)

    def column(self, name: str) -> Term:
        """What a reader of this relation gets for a name. Of several known ones, the first."""
        found = self.candidates(name)
        if len(found) == 1 or self.known(name):
            return found[0]
        return Unknown("ambiguous" if found else "missing", name, "", found)

    def owned_by(self, owner: str) -> Schema:
        """The same names, for the columns of an axiom that reads this relation."""
        types = self._types
        return Schema(
            tuple(
                [
                    Field(
                        entry.name,
                        Column(owner, entry.name, types[entry.name]),
                        entry.position_unknown,
                    )
                    if isinstance(entry, Field)
                    else replace(entry, owner=owner)
                    for entry in self.entries
                ]
            )
        )

    @cached
    def as_row(self) -> Schema:
        """As a test of the relation sees it."""
        return self.owned_by(ROW)

    @cached
    def _types(self) -> dict[str, SqlType | None]:
        return {field.name: type_of(field.term) for field in reversed(self.fields)}

    def without(self, names: Collection[str]) -> Schema:
        return Schema(
            tuple(
                entry if isinstance(entry, Field) else _hiding(entry, names)
                for entry in self.entries
                if isinstance(entry, UnknownColumns) or entry.name not in names
            )
        )

    def replacing(self, name: str, new_name: str, term: Term, is_item: bool = False) -> Schema:
        """Put another column in the place of the one with this name."""
        if not self.known(name):
            return Schema((*self.without({name}).entries, Field(new_name, term, True, is_item)))
        return Schema(
            tuple(
                Field(new_name, term, entry.position_unknown, is_item)
                if isinstance(entry, Field) and entry.name == name
                else _hiding(entry, {name} - {new_name})
                if isinstance(entry, UnknownColumns) and entry.is_fallback
                else entry
                for entry in self.entries
            )
        )

    @cached
    def positions(self) -> tuple[Field | UnknownColumns, ...]:
        """The entries that take up positions."""
        return tuple(e for e in self.entries if isinstance(e, Field) or not e.is_fallback)

    @cached
    def leading(self) -> tuple[Field, ...]:
        """The fields whose position from the left is known."""
        return _placed(self.positions)

    @cached
    def trailing(self) -> tuple[Field, ...]:
        """The fields whose position from the right is known, last first."""
        return _placed(reversed(self.positions))


def _hiding(rest: UnknownColumns, names: Collection[str]) -> UnknownColumns:
    return replace(rest, hidden=rest.hidden.union(names))


def _placed(entries: Iterable[Field | UnknownColumns]) -> tuple[Field, ...]:
    run = takewhile(lambda entry: isinstance(entry, Field) and not entry.position_unknown, entries)
    return tuple(entry for entry in run if isinstance(entry, Field))
