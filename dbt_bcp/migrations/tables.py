"""Creating and dropping tables and views."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace
from sqlglot import exp

from dbt_bcp.migrations import definitions
from dbt_bcp.migrations.copies import filled
from dbt_bcp.migrations.database import TEMPORARY, Column, Database, Name, Reach, Table
from dbt_bcp.migrations.words import NotUnderstoodError, Words


def create_table(database: Database, words: Words, is_temporary: bool) -> Database:
    is_optional, written = words.take("if not exists"), words.name()
    name = Name(TEMPORARY, written.name) if is_temporary else database.placed(written)
    may_exist = not (database.is_complete or is_temporary or name in database.gone)
    if is_optional and (name in database.tables or may_exist):
        return database.with_table(database.table(name))
    table = Table(name=name, is_complete=True)
    if words.take("partition of"):
        parent = database.table(words.name())
        return database.with_table(replace(_like(table, parent), parent=parent.name.name))
    for part in words.group().parts() if words.at("(") else [words.until("as", "select")]:
        if part.take("like"):
            table = _like(table, database.table(part.name()))
        elif definitions.is_constraint(part):
            table = definitions.with_constraint(table, part)
        elif part.at("of"):
            raise NotUnderstoodError
        elif part and not part.at("on commit", "with", "engine"):
            table = definitions.with_column(table, part.identifier(), part, database)
    for parent_name in words.group().parts() if words.take("inherits") else ():
        parent = database.table(parent_name.name())
        table = replace(_like(table, parent), parent=parent.name.name)
    words.until("as", "select")
    if words:
        words.take("as")
        query = words.until("with data", "with no data")
        table = _with_columns_of(table, query.tree(), words, database)
        if not words.at("with no data"):
            table = filled(table, [*table.columns], query, database) or table
    return database.with_table(table)


def create_view(database: Database, words: Words, replaces: bool) -> Database:
    words.take("if not exists")
    name = database.placed(words.name())
    listed = [part.identifier() for part in words.group().parts()] if words.at("(") else []
    words.until("as")
    words.expect("as")
    query = words.until("with data", "with no data", "with check", "with cascaded", "with local")
    view = Table(name=name, query=" ".join(query.sql.split()), mentions=query.names)
    if listed:
        view = replace(view, columns=dict.fromkeys(listed, Column()), is_complete=True)
    else:
        view = _with_columns_of(replace(view, is_complete=True), query.tree(), words, database)
    if replaces and (name in database.tables or not database.is_complete):
        database = database.without_table(database.table(name))
    return database.with_table(view)


def drop_tables(database: Database, words: Words, place: str) -> Database:
    words.take("if exists")
    cascades = words.holds("cascade")
    for part in words.parts():
        table = database.table(part.name())
        part.finish("cascade", "restrict")
        if cascades and table.was:
            database = database.reaching(Reach("table", table.was.name, place))
        database = drop_table(database, table, cascades)
    return database


def drop_callers(database: Database, words: Words, place: str) -> Database:
    """The views and generated columns that go with some functions."""
    words.take("if exists")
    for function in [part.name() for part in words.parts()]:
        for table in database.tables.values():
            for name, column in table.columns.items():
                if column.formula and function.name in Words.of(column.formula, words.vendor).names:
                    database = database.with_table(database.tables[table.name].without_column(name))
        views = [each for each in database.tables.values() if function.name in each.mentions]
        database = without_views(database, views).reaching(Reach("function", function, place))
    return database


def drop_table(database: Database, table: Table, cascades: bool) -> Database:
    if table.parent:
        database = database.with_other_rows(table)
    database = database.without_table(table)
    if not cascades:
        return database
    for child in database.tables.values():
        for key in (each for each in child.constraints if each.parent == table.name.name):
            database = database.with_table(database.tables[child.name].without_constraint(key))
    return without_views(database, database.views_of(table))


def without_views(database: Database, views: Iterable[Table]) -> Database:
    for view in views:
        database = drop_table(database, view, cascades=True)
    return database


def rename_tables(database: Database, words: Words) -> Database:
    """MySQL's `RENAME TABLE a TO b, c TO a`."""
    for part in words.parts():
        table = database.table(part.name())
        part.expect("to")
        database = database.moving(table, database.placed(part.name()))
        part.finish()
    return database


def _like(table: Table, model: Table) -> Table:
    columns = {name: replace(column, origin=None) for name, column in model.columns.items()}
    return replace(table, columns={**columns, **table.columns}, is_complete=model.is_complete)


def _with_columns_of(table: Table, query: exp.Expr, words: Words, database: Database) -> Table:
    query = query.unnest()
    if not isinstance(query, exp.Query):
        raise NotUnderstoodError
    inputs = [*query.find_all(exp.Table)]
    for item in query.selects:
        name = item.args.get("alias") or item.this
        if item.is_star and len(inputs) == 1:
            table = _like(table, database.table(words.table_of(inputs[0])))
        elif isinstance(name, exp.Identifier):
            table = table.having(words.name_of(name))
        else:
            table = replace(table, is_complete=False)
    return table
