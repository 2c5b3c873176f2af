"""PostgreSQL's enum types. Each column holds its own copy of its type's values."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from dbt_bcp.migrations.database import Column, Database, EnumChange
from dbt_bcp.migrations.words import NotUnderstoodError, Words


def create_type(database: Database, words: Words) -> Database:
    name = words.name().name
    if not words.take("as enum"):
        return database
    return replace(database, enums={**database.enums, name: words.group().strings})


def alter_type(database: Database, words: Words, place: str) -> Database:
    name = words.name().name
    if words.at("owner to", "set schema"):
        return database
    if words.take("rename to"):
        return _renamed(database, name, words.identifier())
    if words.take("add value"):
        words.take("if not exists")
        value = words.string()
        neighbour = words.string() if words.take("before", "after") else None
        change = EnumChange(name, value, neighbour, False, place)
    else:
        words.expect("rename value")
        old = words.string()
        words.expect("to")
        change = EnumChange(name, words.string(), old, True, place)
    words.finish()
    return _with_value(database, change)


def drop_types(database: Database, words: Words) -> Database:
    words.take("if exists")
    cascades = words.holds("cascade")
    for name in [part.name().name for part in words.parts()]:
        if cascades and not (database.is_complete or name in database.enums):
            raise NotUnderstoodError("it also drops the columns of this type")
        for table in database.tables.values() if cascades else ():
            for column in [each for each, c in table.columns.items() if c.type == name]:
                database = database.with_table(database.tables[table.name].without_column(column))
        enums = {each: values for each, values in database.enums.items() if each != name}
        changes = tuple(each for each in database.enum_changes if each.enum != name)
        database = replace(database, enums=enums, enum_changes=changes)
    return database


def _renamed(database: Database, name: str, to: str) -> Database:
    enums = {to if each == name else each: values for each, values in database.enums.items()}
    return _on_columns(replace(database, enums=enums), name, lambda c: replace(c, type=to))


def _with_value(database: Database, change: EnumChange) -> Database:
    def changed(values: tuple[str, ...] | None) -> tuple[str, ...]:
        kept = (each for each in values or () if not change.replaces or each != change.neighbour)
        return tuple(dict.fromkeys((*kept, change.value)))

    def on_column(column: Column) -> Column:
        is_rewritten = column.is_rewritten or change.replaces
        return replace(column, values=changed(column.values), is_rewritten=is_rewritten)

    if (values := database.enums.get(change.enum)) is None:
        database = replace(database, enum_changes=(*database.enum_changes, change))
    else:
        database = replace(database, enums={**database.enums, change.enum: changed(values)})
    return _on_columns(database, change.enum, on_column)


def _on_columns(database: Database, enum: str, change: Callable[[Column], Column]) -> Database:
    for table in database.tables.values():
        if changed := {name: change(c) for name, c in table.columns.items() if c.type == enum}:
            database = database.with_table(replace(table, columns={**table.columns, **changed}))
    return database
