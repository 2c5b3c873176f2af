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

ANY = "*"
"""In the place of a column's name, stands for all the columns, also those that nobody lists."""


_UNNAMED = "_col"


def unnamed(position: int) -> str:
    """Stands for the name that the warehouse makes up for an item such as `sum(amount)`."""
    return f"{_UNNAMED}{position}"


def is_unnamed(name: str) -> bool:
    return name.startswith(_UNNAMED) and name.removeprefix(_UNNAMED).isdigit()


class Field(Struct, frozen=True):
    """A column that is known by name."""

    name: str
    term: Term
    position_unknown: bool = False  # picked out of `UnknownColumns`, as by `* replace (...)`
    is_item: bool = False  # an item of the select list being lowered, rather than part of a star

    def defined_as(self, column: Column) -> Field:
        """The same name and position, for the column of an axiom that puts it out."""
        return Field(self.name, column, self.position_unknown)


class UnknownColumns(Struct, frozen=True):
    """Any column of `owner` that is asked for, except the `hidden` ones."""

    owner: str
    table: str  # the open relation that these columns come from
    hidden: frozenset[str] = frozenset()
    hints: frozenset[str] = frozenset()  # the columns that YAML lists
    # The catalog lists the table, but may be stale: a name that binds nowhere else binds here.
    is_fallback: bool = False


class Schema(Struct, frozen=True, dict=True):
    """A relation's columns, in order. It is open if it may have others than its `fields`."""

    entries: tuple[Field | UnknownColumns, ...] = ()

    @cached
    def fields(self) -> tuple[Field, ...]:
        return tuple([entry for entry in self.entries if isinstance(entry, Field)])

    @cached
    def unknown_columns(self) -> tuple[UnknownColumns, ...]:
        return tuple(entry for entry in self.entries if isinstance(entry, UnknownColumns))

    @cached
    def is_open(self) -> bool:
        return bool(self.unlisted())

    @property
    def terms(self) -> tuple[Term, ...]:
        """The values of its known columns."""
        return tuple([field.term for field in self.fields])

    def unlisted(self, name: str = ANY, *, stale: bool = False) -> tuple[Column, ...]:
        """A stand-in for each run of unknown columns; with `stale`, also behind a catalog's."""
        runs = (run for run in self.unknown_columns if stale or not run.is_fallback)
        return tuple(Column(run.owner, name) for run in runs)

    def every_column(self, *, stale: bool = False) -> tuple[Term, ...]:
        """What `select *` reads."""
        return (*self.terms, *self.unlisted(stale=stale))

    @cached
    def _by_name(self) -> dict[str, tuple[Term, ...]]:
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
        return self._by_name.get(name, ())

    def possible(self, name: str, *, stale: bool = False) -> tuple[Term, ...]:
        """The columns that may have it; with `stale`, also if the catalog is out of date."""
        runs = (r for r in self.unknown_columns if stale or not r.is_fallback)
        return tuple(dict.fromkeys(Column(r.owner, name) for r in runs if name not in r.hidden))

    def candidates(self, name: str) -> tuple[Term, ...]:
        """The columns that a name may mean: the known ones, or failing that the possible ones."""
        return self.known(name) or self.possible(name) or self.possible(name, stale=True)

    @cached
    def unnamed_columns(self) -> tuple[Term, ...]:
        """The columns whose names the warehouse makes up, which may therefore be any."""
        return tuple(field.term for field in self.fields if is_unnamed(field.name))

    def is_hinted(self, name: str) -> bool:
        """Whether the YAML lists this name among the unknown columns."""
        return any(name in run.hints and name not in run.hidden for run in self.unknown_columns)

    def column(self, name: str) -> Term:
        """What a reader of this relation gets for a name. Of several known ones, the first."""
        found = self.candidates(name)
        if len(found) == 1 or self.known(name):
            return found[0]
        return Unknown("ambiguous" if found else "missing", name, "", found)

    def owned_by(self, owner: str) -> Schema:
        """The same names, for the columns of an axiom that reads this relation."""
        types = self._types
        entries = [
            e.defined_as(Column(owner, e.name, types[e.name]))
            if isinstance(e, Field)
            else replace(e, owner=owner)
            for e in self.entries
        ]
        return Schema(tuple(entries))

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

    def without_column(self, name: str, column: Term) -> Schema:
        """Drop one table's column of that name, and keep the other tables'."""
        owners = {part.owner for part in column.columns}
        entries: list[Field | UnknownColumns] = []
        for entry in self.entries:
            is_its = entry.term == column if isinstance(entry, Field) else entry.owner in owners
            entries += Schema((entry,)).without({name}).entries if is_its else (entry,)
        return Schema(tuple(entries))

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


def own_fields(owner: str, names: Iterable[str]) -> tuple[Field, ...]:
    """Columns that `owner` defines under these names."""
    return tuple(Field(name, Column(owner, name)) for name in names)


def _hiding(run: UnknownColumns, names: Collection[str]) -> UnknownColumns:
    return replace(run, hidden=run.hidden.union(names))


def _placed(entries: Iterable[Field | UnknownColumns]) -> tuple[Field, ...]:
    run = takewhile(lambda entry: isinstance(entry, Field) and not entry.position_unknown, entries)
    return tuple(entry for entry in run if isinstance(entry, Field))
