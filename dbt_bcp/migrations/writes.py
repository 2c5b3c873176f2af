"""Statements that read or write rows."""

from __future__ import annotations

from msgspec.structs import replace
from sqlglot import exp

from dbt_bcp.migrations.copies import filled
from dbt_bcp.migrations.database import Database, Reach, Table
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


def copy(database: Database, words: Words, place: str) -> Database:
    if words.at("("):  # a query, whose rows go out
        return query(database, words.group(), place)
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


def query(database: Database, words: Words, place: str) -> Database:
    """A SELECT, UPDATE, DELETE or MERGE, with any that its WITH holds."""
    tree = words.tree()
    writes = [w for w in tree.find_all(*_WRITES) if not isinstance(w.parent, exp.When)]
    calls = {call.name.lower() for call in tree.find_all(exp.Anonymous)}
    if tree.find(exp.Into) or not (writes or calls.issubset(_HARMLESS_CALLS)):
        raise NotUnderstoodError
    if "set_config" in calls and words.strings[:1] == ("search_path",):
        database = with_search_path(database, words.strings[1:2])
    for write in writes:
        database = _written(database, write, words, place)
    return database


def with_search_path(database: Database, listed: tuple[str, ...]) -> Database:
    schemas = (name.strip(' "') for each in listed for name in each.split(","))
    path = tuple(name for name in schemas if name not in ("", "$user", "pg_catalog", "default"))
    return replace(database, search_path=path or Database().search_path)


def _written(database: Database, write: exp.Expr, words: Words, place: str) -> Database:
    target = write.this.this if isinstance(write.this, exp.Schema) else write.this
    if not isinstance(target, exp.Table):
        raise NotUnderstoodError
    if isinstance(write, exp.Update):
        for column in (c for each in write.expressions for c in each.this.find_all(exp.Column)):
            for table in _assigned(column, target, write, database, words):
                database = _updating(database, table, words.name_of(column.this))
        return database
    # MySQL's and SQL Server's `DELETE a FROM a JOIN b`, and `DELETE FROM a, b USING ...`
    listed = write.args.get("tables") or _joined(target)
    for each in listed:
        table = database.table(words.table_of(_meant(each, write)))
        if not isinstance(write, exp.Delete):
            database = database.with_other_rows(table)
            continue
        database = _deleting(database, table, cascades=False)
        if table.was:
            database = database.reaching(Reach("rows", table.was.name, place))
    return database


def _joined(target: exp.Table) -> list[exp.Table]:
    """The tables of `a JOIN b`, without those that a subquery reads."""
    found = target.find_all(exp.Table)
    return [each for each in found if each.parent_select is target.parent_select]


def _meant(named: exp.Table, write: exp.Expr) -> exp.Table:
    """The table itself, where a statement names it by its alias."""
    tables = (
        each for each in write.find_all(exp.Table) if each.parent_select is named.parent_select
    )
    is_bare = not (named.db or named.alias)
    return next((t for t in tables if is_bare and t.alias.lower() == named.name.lower()), named)


def _assigned(
    column: exp.Column, target: exp.Table, write: exp.Expr, database: Database, words: Words
) -> list[Table]:
    """The tables whose column an UPDATE may set. Of several, it only reads the others."""
    joined = _joined(target)
    named = [each for each in joined if each.alias_or_name.lower() == column.table.lower()]
    tables = [database.table(words.table_of(_meant(each, write))) for each in named or joined]
    name = words.name_of(column.this)
    return [each for each in tables if name in each.columns or not each.is_complete] or tables


def _updating(database: Database, table: Table, name: str) -> Database:
    database = database.with_table(table.altering(name, is_rewritten=True))
    for view in (view for view in database.views_of(table) if {name, "*"} & view.mentions):
        database = database.with_other_rows(view)
    return database


def _deleting(database: Database, table: Table, cascades: bool) -> Database:
    """Rows go from the table, and from those whose foreign keys follow it."""
    database = database.with_other_rows(table)
    for child in database.tables.values():
        keys = [key for key in child.constraints if key.parent == table.name.name]
        follows = any(cascades or key.follows_deletes for key in keys)
        if follows and not database.tables[child.name].has_other_rows:
            database = _deleting(database, child, cascades)
    return database
