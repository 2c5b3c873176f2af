"""Statements that read or write rows."""

from __future__ import annotations

from msgspec.structs import replace
from sqlglot import exp

from dbt_bcp.migrations.copies import filled
from dbt_bcp.migrations.database import Database, Table
from dbt_bcp.migrations.words import NotUnderstoodError, Words

_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
# A function that sqlglot does not know may be the application's own, and alter tables.
_HARMLESS_CALLS = (
    *("setval", "nextval", "pg_get_serial_sequence", "set_config", "pg_sleep", "get_lock"),
    *("release_lock", "pg_advisory_lock", "pg_advisory_xact_lock", "pg_advisory_unlock"),
)


def insert(database: Database, words: Words) -> Database:
    words.skip("or", "replace", "ignore", "abort", "low_priority", "into")
    table = database.table(words.name())
    if table.was is None and not table.has_other_rows and words.holds("select"):
        is_listed = words.at("(") and not words.at("( select")
        listed = [part.identifier() for part in words.group().parts()] if is_listed else []
        if words.at("select", "(") and (
            copy := filled(table, listed or [*table.columns], words, database)
        ):
            return database.with_table(copy)
    return database.with_other_rows(table)


def copy(database: Database, words: Words) -> Database:
    if words.at("("):  # a query, whose rows go out
        return query(database, words.group())
    table = database.table(words.name())
    words.until("from", "to")
    return database if words.at("to") else database.with_other_rows(table)


def truncate(database: Database, words: Words) -> Database:
    words.take("table")
    cascades = words.holds("cascade")
    if cascades and not database.is_complete:
        raise NotUnderstoodError("it also empties the tables that refer to this one")
    for part in words.parts():
        part.take("only")
        database = _deleting(database, database.table(part.name()), cascades)
        part.finish("*", "restart identity", "continue identity", "cascade", "restrict")
    return database


def query(database: Database, words: Words) -> Database:
    """A SELECT, UPDATE, DELETE or MERGE, with any that its WITH holds."""
    tree = words.tree()
    writes = [w for w in tree.find_all(*_WRITES) if not isinstance(w.parent, exp.When)]
    calls = {call.name.lower() for call in tree.find_all(exp.Anonymous)}
    if tree.find(exp.Into) or not (writes or calls.issubset(_HARMLESS_CALLS)):
        raise NotUnderstoodError
    if "set_config" in calls and words.strings[:1] == ("search_path",):
        database = with_search_path(database, words.strings[1:2])
    for write in writes:
        database = _written(database, write, words)
    return database


def with_search_path(database: Database, listed: tuple[str, ...]) -> Database:
    schemas = (name.strip(' "') for each in listed for name in each.split(","))
    path = tuple(name for name in schemas if name not in ("", "$user", "pg_catalog", "default"))
    return replace(database, search_path=path or Database().search_path)


def _written(database: Database, write: exp.Expr, words: Words) -> Database:
    target = write.this.this if isinstance(write.this, exp.Schema) else write.this
    if not isinstance(target, exp.Table):
        raise NotUnderstoodError
    # With joins in the target, or an alias for one, any of the statement's tables may be written.
    tables = [*write.find_all(exp.Table)]
    if target.args.get("joins") or target.name in (t.alias for t in tables if t is not target):
        aliases = {each.alias for each in tables}
        for each in (each for each in tables if each.name not in aliases):
            database = database.with_other_rows(database.table(words.table_of(each)))
        return database
    table = database.table(words.table_of(target))
    if isinstance(write, exp.Delete):
        return _deleting(database, table, cascades=False)
    if not isinstance(write, exp.Update):
        return database.with_other_rows(table)
    for assignment in write.expressions:
        for column in assignment.this.find_all(exp.Column):
            name = words.name_of(column.this)
            table = table.altering(name, is_rewritten=True)
            for view in (view for view in database.views_of(table) if {name, "*"} & view.mentions):
                database = database.with_other_rows(view)
    return database.with_table(table)


def _deleting(database: Database, table: Table, cascades: bool) -> Database:
    """Rows go from the table, and from those whose foreign keys follow it."""
    database = database.with_other_rows(table)
    for child in database.tables.values():
        keys = [key for key in child.constraints if key.parent == table.name.name]
        follows = any(cascades or key.follows_deletes for key in keys)
        if follows and not database.tables[child.name].has_other_rows:
            database = _deleting(database, child, cascades)
    return database
