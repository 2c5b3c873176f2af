"""What is known of the application's database, part of the way through its migrations.

Often nothing is known at the start. So whatever a statement names is assumed to have been there,
and each table carries what it `was` before the first statement, as far as that has shown.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

ConstraintKind = Literal["unique", "foreign_key", "check", "index"]

DEFAULT = ""  # the schema that a bare name is in, whatever it is called
TEMPORARY = "pg_temp"


class Name(NamedTuple):
    schema: str | None  # None until it is resolved
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


class Column(Struct, frozen=True, kw_only=True):
    """None stands for what is not known."""

    type: str | None = None  # as the application's SQL spells it; of an enum, its bare name
    values: tuple[str, ...] | None = None  # of an enum; it may have more
    not_null: bool | None = None
    formula: str | None = None  # of a generated column
    origin: str | None = None  # its name in the table's `was`; None if it is new
    is_retyped: bool = False  # a statement said so, rather than just stating a type again
    is_rewritten: bool = False  # its stored values
    casts: tuple[str, ...] = ()  # the types that its stored values were converted to, in order


class Constraint(Struct, frozen=True, kw_only=True):
    """A constraint or an index. A primary key is a `unique` one."""

    kind: ConstraintKind
    columns: tuple[str, ...]
    name: str | None = None
    is_primary: bool = False
    detail: str = ""  # what else it says: a check's condition, or an index's filter
    values: tuple[str, ...] | None = None  # of a check that lists them
    parent: str | None = None  # the table that a foreign key refers to
    follows_deletes: bool = False


class Dropped(NamedTuple):
    """A constraint or an index of which only the name is known."""

    name: str
    kind: ConstraintKind | None  # if the statement says it
    place: str


class Table(Struct, frozen=True, kw_only=True):
    """A table or a view."""

    name: Name
    was: Table | None = None  # None if it is new
    columns: Mapping[str, Column] = {}
    is_complete: bool = False  # it has no other columns
    vacated: frozenset[str] = frozenset()  # names that its columns no longer have
    constraints: tuple[Constraint, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    is_copy: bool = False  # of the table that it `was`, whose name it has not taken
    has_other_rows: bool = False
    query: str | None = None  # of a view
    mentions: frozenset[str] = frozenset()  # the names in a view's query
    parent: str | None = None  # of a partition
    doubts: tuple[str, ...] = ()  # to be said if dbt reads it

    def having(self, name: str) -> Table:
        """With a column that a statement shows it to have."""
        if name in self.columns:
            return self
        if self.was is None or name in self.was.columns:
            return self.with_column(name, Column())
        was = self.was.with_column(name, Column())
        return replace(self.with_column(name, Column(origin=name)), was=was)

    def with_column(self, name: str, column: Column) -> Table:
        return replace(self, columns={**self.columns, name: column}, vacated=self.vacated - {name})

    def altering(self, name: str, **changes: object) -> Table:
        table = self.having(name)
        return table.with_column(name, replace(table.columns[name], **changes))

    def with_null(self, name: str, is_allowed: bool) -> Table:
        """Nobody drops a NOT NULL that is not there, so this also tells what the column was."""
        table = self.having(name)
        column = table.columns[name]
        if table.was and column.origin and column.not_null is None:
            table = replace(table, was=table.was.altering(column.origin, not_null=is_allowed))
        return table.altering(name, not_null=not is_allowed)

    def without_column(self, name: str) -> Table:
        table = self.having(name)
        return replace(
            table,
            columns={each: column for each, column in table.columns.items() if each != name},
            constraints=tuple(c for c in table.constraints if name not in c.columns),
            vacated=table.vacated | {name},
        )

    def renaming(self, name: str, to: str) -> Table:
        table = self.having(name)
        constraints = tuple(
            replace(each, columns=tuple(to if c == name else c for c in each.columns))
            for each in table.constraints
        )
        moved = table.without_column(name).with_column(to, table.columns[name])
        return replace(moved, constraints=constraints)

    def with_constraint(self, constraint: Constraint) -> Table:
        table = self
        for name in constraint.columns:
            table = table if table.is_complete else table.having(name)
            table = table.altering(name, not_null=True) if constraint.is_primary else table
        return replace(table, constraints=(*table.constraints, constraint))

    def constraint(self, name: str) -> Constraint | None:
        return next((each for each in self.constraints if each.name == name), None)

    def without_constraint(self, gone: Constraint) -> Table:
        return replace(self, constraints=tuple(c for c in self.constraints if c is not gone))


class EnumChange(NamedTuple):
    """A new value of an enum type, where not all of its columns are known."""

    enum: str
    value: str
    neighbour: str | None  # another of its values
    replaces: bool  # the neighbour is renamed to it
    place: str


class Reach(NamedTuple):
    """A statement that also acts on what depends on its object, where that is not known."""

    kind: Literal["column", "table", "function", "rows"]  # what it drops or deletes
    name: Name  # of the table or the function
    place: str
    column: str = ""


class Database(Struct, frozen=True, kw_only=True):
    """All the tables and types that are known, and where a bare name is looked for."""

    default_schema: str | None = None
    search_path: tuple[str, ...] = (DEFAULT,)
    is_complete: bool = False  # it started from a dump
    tables: Mapping[Name, Table] = {}
    gone: Mapping[Name, Table] = {}  # the first table to leave each name, as it was by then
    enums: Mapping[str, tuple[str, ...]] = {}
    domains: Mapping[str, Table] = {}  # each as a table of one column
    reaches: tuple[Reach, ...] = ()
    enum_changes: tuple[EnumChange, ...] = ()
    dropped_indexes: tuple[Dropped, ...] = ()  # whose tables are not known

    def placed(self, name: Name) -> Name:
        """Where a table that is created under this name goes."""
        schema = self.search_path[0] if name.schema is None else name.schema
        return Name(DEFAULT if schema == self.default_schema else schema, name.name)

    def resolved(self, name: Name) -> Name:
        """The table that a name means. A tool may set a search path that its files do not show."""
        if name.schema is not None:
            return self.placed(name)
        on_path = [self.placed(Name(each, name.name)) for each in (TEMPORARY, *self.search_path)]
        anywhere = [n for n, table in self.tables.items() if n.name == name.name and table.was]
        known = [each for each in on_path if each in self.tables or each in self.gone]
        known += anywhere if len(anywhere) == 1 and self.is_complete else []
        return next(iter(known), self.placed(name))

    def table(self, name: Name) -> Table:
        name = self.resolved(name)
        was = None if name in self.gone else Table(name=name)
        return self.tables.get(name) or Table(name=name, was=was)

    def with_table(self, table: Table) -> Database:
        return replace(self, tables={**self.tables, table.name: table})

    def without_table(self, table: Table) -> Database:
        tables = {name: each for name, each in self.tables.items() if name != table.name}
        gone = self.gone if table.name.schema == TEMPORARY else {table.name: table, **self.gone}
        return replace(self, tables=tables, gone=gone)

    def moving(self, table: Table, to: Name) -> Database:
        """The table under another name. Views, foreign keys and partitions follow it."""
        old, new = table.name.name, to.name

        def following(each: Table) -> Table:
            return replace(
                each,
                constraints=tuple(
                    replace(c, parent=new) if c.parent == old else c for c in each.constraints
                ),
                mentions=each.mentions | {new} if old in each.mentions else each.mentions,
                parent=new if each.parent == old else each.parent,
            )

        is_copy = table.is_copy and table.was is not None and table.was.name != to
        moved = self.without_table(table).with_table(replace(table, name=to, is_copy=is_copy))
        return replace(moved, tables={n: following(each) for n, each in moved.tables.items()})

    def reaching(self, reach: Reach) -> Database:
        return self if self.is_complete else replace(self, reaches=(*self.reaches, reach))

    def views_of(self, table: Table) -> list[Table]:
        readers = (each for each in self.tables.values() if table.name.name in each.mentions)
        return [view for view in readers if view.name != table.name]

    def with_other_rows(self, table: Table) -> Database:
        """The table's rows change, and with them those of its views and of its parent."""
        database = self.with_table(replace(table, has_other_rows=True))
        parents = [self.table(Name(table.name.schema, table.parent))] if table.parent else []
        for each in (*self.views_of(table), *parents):
            database = database if each.has_other_rows else database.with_other_rows(each)
        return database
