"""What one statement does to the database. Only what is listed here is taken to be harmless."""

from __future__ import annotations

from dbt_bcp.migrations import domains, enums, indexes, tables, writes
from dbt_bcp.migrations.alter_table import alter_table
from dbt_bcp.migrations.database import Database
from dbt_bcp.migrations.splitting import is_routine
from dbt_bcp.migrations.words import NotUnderstoodError, Words

_HARMLESS = (
    *("comment on", "grant", "revoke", "analyze", "vacuum", "reindex", "cluster", "checkpoint"),
    *("lock", "unlock", "show", "notify", "discard", "optimize table", "flush", "print"),
    *("refresh materialized view", "security label", "reassign owned", "alter default privileges"),
)
# These hold no stored rows, and no column depends on them unless it is dropped with them.
_OTHER_OBJECTS = (
    *("sequence", "function", "procedure", "proc", "routine", "trigger"),
    *("event", "rule", "policy", "role", "user", "group", "statistics", "aggregate", "operator"),
    *("cast", "collation", "text search", "publication", "subscription", "server", "language"),
    *("data wrapper", "foreign data wrapper", "tablespace"),
)
# Dropping one of these with CASCADE takes columns or tables along.
_CONTAINERS = ("schema", "extension", "domain", "database")
_VIEWS = ("view", "materialized view")
_TEMPORARY = ("temporary", "temp")
_MODIFIERS = (
    *("or replace", "or alter", "global", "local", *_TEMPORARY, "unlogged", "foreign", "unique"),
    *("clustered", "nonclustered", "fulltext", "spatial", "recursive"),
)
# A statement that holds one of these has lost a semicolon.
_STATEMENTS = (
    *("alter table", "drop table", "create table", "rename table", "truncate table"),
    *("delete from", "insert into"),
)
_ALSO_CLAUSES = ("alter type", "drop index", "drop schema", "drop view", "sp_rename")


def play(database: Database, words: Words, place: str) -> Database:
    """Raises `NotUnderstoodError`."""
    if is_routine(words.bare):
        return database
    if words.at("select", "with", "update", "delete", "merge", "("):
        return writes.query(database, words, place)
    verb = words.take(
        *("create", "alter", "drop", "rename table", "insert", "replace", "copy", "truncate"),
        *("set", "reset", "pragma", "use", *_HARMLESS),
    )
    if verb is None:
        raise NotUnderstoodError
    if _holds_a_statement(verb, words):
        raise NotUnderstoodError("a semicolon seems to be missing")
    match verb:
        case "create":
            return _create(database, words)
        case "alter":
            return _alter(database, words, place)
        case "drop":
            return _drop(database, words, place)
        case "rename table":
            return tables.rename_tables(database, words)
        case "insert" | "replace":
            return writes.insert(database, words)
        case "copy":
            return writes.copy(database, words, place)
        case "truncate":
            return writes.truncate(database, words)
        case "set" | "reset":
            return _set(database, words)
        case "pragma" if words.at("writable_schema"):
            raise NotUnderstoodError
    return database


def _holds_a_statement(verb: str, words: Words) -> bool:
    if words.at("rule", "or replace rule") or verb == "revoke":  # `REVOKE DELETE FROM`
        return False
    if verb in ("set", "print", "use") and words.holds("update", "delete", "exec", "execute"):
        return True  # T-SQL needs no semicolon
    return words.holds(*_STATEMENTS, *(() if verb == "alter" else _ALSO_CLAUSES))


def _create(database: Database, words: Words) -> Database:
    modifiers = set(iter(lambda: words.take(*_MODIFIERS), None))
    if words.at("algorithm", "definer", "sql security"):  # of a MySQL view
        words.until("view")
    if words.take("table"):
        return tables.create_table(database, words, not modifiers.isdisjoint(_TEMPORARY))
    if words.take(*_VIEWS):
        return tables.create_view(database, words, bool(modifiers & {"or replace", "or alter"}))
    if words.take("index"):
        return indexes.create_index(database, words, "unique" in modifiers)
    if words.take("type"):
        return enums.create_type(database, words)
    if words.take("domain"):
        return domains.create_domain(database, words)
    words.expect(*_OTHER_OBJECTS, *_CONTAINERS)
    return database


def _alter(database: Database, words: Words, place: str) -> Database:
    if words.take("table", "foreign table", *_VIEWS):
        return alter_table(database, words, place)
    if words.take("type"):
        return enums.alter_type(database, words, place)
    if words.take("index"):
        return indexes.alter_index(database, words)
    if words.take("domain"):
        return domains.alter_domain(database, words)
    if not words.take(*_OTHER_OBJECTS):
        words.expect(*_CONTAINERS)
        if words.holds("rename to", "transfer"):
            raise NotUnderstoodError
    return database


def _drop(database: Database, words: Words, place: str) -> Database:
    if words.take("table", "foreign table", "temporary table", *_VIEWS):
        return tables.drop_tables(database, words, place)
    if words.take("index"):
        return indexes.drop_indexes(database, words, place)
    if words.take("type"):
        return enums.drop_types(database, words)
    if words.holds("cascade") and words.take("function", "routine", "aggregate"):
        return tables.drop_callers(database, words, place)
    if words.take(*_OTHER_OBJECTS):
        return database
    kind = words.take(*_CONTAINERS)
    if kind is None:
        raise NotUnderstoodError
    # MySQL drops a schema with its tables. A dump may start so, while it is known to have none.
    takes_along = words.holds("cascade") or kind == "database" or words.vendor.name == "mysql"
    if takes_along and (database.tables or not database.is_complete):
        raise NotUnderstoodError(f"it also drops what depends on the {kind}")
    return database


def _set(database: Database, words: Words) -> Database:
    words.skip("session", "local")
    if not words.take("search_path", "schema"):
        return database
    words.skip("to", "=")
    return writes.with_search_path(database, tuple(part.identifier() for part in words.parts()))
