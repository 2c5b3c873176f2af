"""ALTER TABLE, one clause at a time."""

from __future__ import annotations

from msgspec.structs import replace
from sqlglot import exp

from dbt_bcp.migrations import definitions, domains
from dbt_bcp.migrations.casts import assigned, without_casts
from dbt_bcp.migrations.database import ConstraintKind, Database, Dropped, Name, Reach, Table
from dbt_bcp.migrations.tables import without_views
from dbt_bcp.migrations.words import NotUnderstoodError, Words

_HARMLESS = (
    *("owner to", "validate constraint", "alter constraint", "alter index", "alter check"),
    *("enable trigger", "disable trigger", "enable replica", "enable always", "enable keys"),
    *("disable keys", "disable row level security", "no force row level security"),
    *("cluster on", "set without", "set tablespace", "set access method", "set logged"),
    *("set (", "reset (", "replica identity", "check constraint", "nocheck constraint"),
    *("algorithm", "lock", "engine", "auto_increment", "comment", "row_format", "force"),
    *("convert to", "default", "character set", "charset", "collate", "key_block_size"),
)
_HARMLESS_ON_A_COLUMN = (
    *("set default", "drop default", "set statistics", "set storage", "set compression"),
    *("set (", "reset (", "add generated", "set generated", "drop identity", "drop expression"),
    *("restart", "set increment", "set start", "set visible", "set invisible"),
)
_HIDES_ROWS = ("enable row level security", "force row level security")
_MOVES_ROWS = ("attach partition", "detach partition", "drop partition", "truncate partition")
_DROPS: dict[str, ConstraintKind | None] = {
    "constraint": None,
    "foreign key": "foreign_key",
    "check": "check",
}


def alter_table(database: Database, words: Words, place: str) -> Database:
    words.skip("if exists", "only")
    name = database.resolved(words.name())
    words.skip("*", "with check", "with nocheck")
    is_understood = bool(words)
    for clause in words.parts():
        table = database.table(name)
        try:
            if to := _new_name(clause, table, database):
                database, name = database.moving(table, to), to
            elif clause.take(*_MOVES_ROWS):
                database = database.with_other_rows(table)
            elif clause.take("drop"):
                database = _drop(database, table, clause, place)
            else:
                database = database.with_table(_altered(table, clause, database, place))
        except NotUnderstoodError:
            is_understood = False
    if not is_understood:
        raise NotUnderstoodError(database=database)
    return database


def _new_name(words: Words, table: Table, database: Database) -> Name | None:
    if words.take("set schema"):
        to = Name(words.identifier(), table.name.name)
    elif words.take("rename to", "rename as") or (len(words.bare) == 2 and words.take("rename")):
        schema, name = words.name()
        to = Name(schema or table.name.schema, name)
    else:
        return None
    words.finish()
    return database.placed(to)


def _altered(table: Table, words: Words, database: Database, place: str) -> Table:
    if words.at(*_HIDES_ROWS):
        doubt = f"{place} turns on row-level security, which may hide rows from its loader"
        return replace(table, doubts=(*table.doubts, doubt))
    if words.at(*_HARMLESS):
        return table
    verb = words.take("add", "alter", "rename", "modify", "change")
    if verb == "add" and definitions.is_constraint(words):
        return definitions.with_constraint(table, words)
    indexes = ("index", "key") if words.vendor.declares_indexes else ()
    if verb == "rename" and words.take("constraint", *indexes):
        return with_constraint_renamed(table, words.identifier(), words)
    if verb is None or words.at("partition"):
        raise NotUnderstoodError
    words.take("column")
    is_optional = words.take("if not exists", "if exists")
    if verb == "add":
        for part in words.group().parts() if words.at("(") else [words]:
            name = part.identifier()
            if not (is_optional and name in table.columns):
                table = definitions.with_column(table, name, part, database)
        return table
    name = words.identifier()
    table = table.having(name)
    if verb == "alter":
        return _altered_column(table, name, words, database)
    if verb == "rename":
        words.expect("to")
        table = table.renaming(name, words.identifier())
        words.finish()
        return table
    to = words.identifier() if verb == "change" else name
    return definitions.with_column(table.renaming(name, to), to, words, database)


def with_constraint_renamed(table: Table, name: str, words: Words) -> Table:
    words.expect("to")
    if (old := table.constraint(name)) is None:
        return table
    return table.without_constraint(old).with_constraint(replace(old, name=words.identifier()))


def _altered_column(table: Table, name: str, words: Words, database: Database) -> Table:
    if words.at(*_HARMLESS_ON_A_COLUMN):
        return table
    if verb := words.take("drop not null", "set not null"):
        words.finish()
        return table.with_null(name, is_allowed=verb == "drop not null")
    if words.take("set expression as"):
        return table.altering(name, formula=words.group().sql, is_rewritten=True)
    if words.take("type", "set data type"):
        kind, values = definitions.read_type(words, database)
        table = table.altering(name, type=kind, values=values, is_retyped=True)
        if words.take("collate"):
            words.name()
        casts = table.columns[name].casts
        if words.take("using"):
            value, written = without_casts(words.tree(), words.vendor)
            casts += tuple(domains.base_type(each, database, words.vendor) for each in written)
            if not (isinstance(value, exp.Column) and words.name_of(value.this) == name):
                table = table.altering(name, is_rewritten=True)
        else:
            words.finish()
        return table.altering(name, casts=(*casts, *assigned(kind, words.vendor)))
    if words.vendor.name != "tsql":
        raise NotUnderstoodError
    return definitions.with_column(table, name, words, database)


def _drop(database: Database, table: Table, words: Words, place: str) -> Database:
    if words.take("primary key"):
        words.finish()
        name = next((c.name for c in table.constraints if c.is_primary), None) or "pkey"
        return database.with_table(without_constraint(table, Dropped(name, "unique", place)))
    indexes = ("index", "key") if words.vendor.declares_indexes else ()
    what = words.take(*_DROPS, *indexes, "column") or "column"
    words.take("if exists")
    name, cascades = words.identifier(), words.take("cascade")
    words.finish("restrict")
    if what != "column":
        dropped = Dropped(name, _DROPS.get(what, "index"), place)
        return database.with_table(without_constraint(table, dropped))
    if cascades:
        origin = table.having(name).columns[name].origin
        if table.was and origin:
            database = database.reaching(Reach("column", table.was.name, place, origin))
        for other, column in table.columns.items():
            if column.formula and name in Words.of(column.formula, words.vendor).names:
                table = table.without_column(other)
        views = [view for view in database.views_of(table) if {name, "*"} & view.mentions]
        database = without_views(database, views)
    return database.with_table(table.without_column(name))


def without_constraint(table: Table, dropped: Dropped) -> Table:
    if known := table.constraint(dropped.name):
        return table.without_constraint(known)
    return replace(table, dropped=(*table.dropped, dropped))
