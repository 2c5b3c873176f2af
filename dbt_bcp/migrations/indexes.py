"""Indexes, which matter where they are unique."""

from __future__ import annotations

from msgspec.structs import replace

from dbt_bcp.migrations import definitions
from dbt_bcp.migrations.alter_table import with_constraint_renamed, without_constraint
from dbt_bcp.migrations.database import Database, Dropped, Table
from dbt_bcp.migrations.words import Words


def create_index(database: Database, words: Words, is_unique: bool) -> Database:
    words.skip("concurrently", "if not exists")
    name = None if words.at("on") else words.name().name
    words.until("on")
    words.skip("on", "only")
    table = database.table(words.name())
    words.until("(")
    return database.with_table(table.with_constraint(definitions.index(words, name, is_unique)))


def alter_index(database: Database, words: Words) -> Database:
    words.take("if exists")
    name = words.name().name
    if words.take("rename") and (table := _table_with(database, name)):
        return database.with_table(with_constraint_renamed(table, name, words))
    return database


def drop_indexes(database: Database, words: Words, place: str) -> Database:
    words.skip("concurrently", "if exists")
    for part in words.parts():
        dropped = Dropped(part.name().name, "index", place)
        if part.take("on"):
            table: Table | None = database.table(part.name())
        else:
            part.finish("cascade", "restrict")
            table = _table_with(database, dropped.name)
        if table:
            database = database.with_table(without_constraint(table, dropped))
        elif not database.is_complete:
            database = replace(database, dropped_indexes=(*database.dropped_indexes, dropped))
    return database


def _table_with(database: Database, index: str) -> Table | None:
    return next((table for table in database.tables.values() if table.constraint(index)), None)
