"""Playing scripts in order, with their transactions, into one state of the database."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.errors import BUGS, BcpError, raise_if_asked
from dbt_bcp.migrations.database import Database
from dbt_bcp.migrations.domains import spelled_out
from dbt_bcp.migrations.net_changes import following
from dbt_bcp.migrations.scripts import Script
from dbt_bcp.migrations.splitting import Statement, split
from dbt_bcp.migrations.statements import play
from dbt_bcp.migrations.vendors import Vendor
from dbt_bcp.migrations.words import NotUnderstoodError, Words
from dbt_bcp.phrases import Phrase

_HARMLESS_IN_PSQL = (
    *("restrict", "unrestrict", "connect", "c", "set", "unset", "echo", "timing", "pset"),
    "encoding",
)
_SHOWN = 60  # characters of a statement
_TRANSACTION = ""  # among the savepoints


class Played(NamedTuple):
    database: Database
    unknown: tuple[Statement, ...] = ()  # those that were not understood, each with its `fault`


def migrated(scripts: Iterable[Script], before: Script | None, vendor: Vendor) -> Played:
    """The database after some migrations, from a dump or from nothing that is known."""
    database = Database(default_schema=vendor.default_schema)
    if before:
        database, unknown = _dumped(before, vendor)
        was = spelled_out(database).tables
        tables = {name: following(was[name], table) for name, table in database.tables.items()}
        database = replace(database, tables=tables, is_complete=not unknown)
    database, unknown = _played(database, scripts, vendor)
    return Played(spelled_out(database), unknown)


def compared(before: Script, after: Script, vendor: Vendor) -> Played:
    """The second dump, as if migrations had made it from the first. Nothing is seen as renamed."""
    old, new = _dumped(before, vendor), _dumped(after, vendor)
    was, tables = spelled_out(old.database).tables, dict(spelled_out(new.database).tables)
    tables |= {name: following(was[name], tables[name]) for name in tables if name in was}
    gone = {name: replace(table, was=table) for name, table in was.items() if name not in tables}
    shared = {each.sql for each in old.unknown} & {each.sql for each in new.unknown}
    unknown = tuple(each for each in (*old.unknown, *new.unknown) if each.sql not in shared)
    return Played(replace(new.database, tables=tables, gone=gone), unknown)


def _dumped(dump: Script, vendor: Vendor) -> Played:
    empty = Database(default_schema=vendor.default_schema, is_complete=True)
    database, unknown = _played(empty, [dump], vendor)
    if not database.tables:
        dialect = Phrase("--migration-dialect", page="the dialect")
        raise BcpError(
            f"{dump.name} creates no table that can be read as {vendor.name}. Pass a dump in "
            f"plain SQL, as from `pg_dump --schema-only`, and check {dialect}."
        )
    return Played(replace(database, gone={}, enum_changes=()), unknown)


def _played(database: Database, scripts: Iterable[Script], vendor: Vendor) -> Played:
    unknown = []
    for script in scripts:
        session = _Session(database, vendor)
        for statement in split(script, vendor):
            try:
                session.run(statement)
            except NotUnderstoodError as error:
                session.database = error.database or session.database
                unknown.append(_with_fault(statement, str(error)))
            except BUGS as error:  # sqlglot accepts SQL that no database does
                raise_if_asked(error)
                unknown.append(_with_fault(statement, ""))
        database = replace(session.database, search_path=database.search_path)
    return Played(database, tuple(unknown))


def _with_fault(statement: Statement, cause: str) -> Statement:
    sql = " ".join(statement.sql[:1000].split())
    start = sql if len(sql) <= _SHOWN else f"{sql[:_SHOWN].rstrip()} ..."
    opening = f"not understood: {start}" if start else ""
    return statement._replace(fault="; ".join(filter(None, (opening, cause))))


class _Session:
    """Runs one script. A transaction that it leaves open is the tool's to commit."""

    def __init__(self, database: Database, vendor: Vendor) -> None:
        self.database, self._vendor = database, vendor
        self._savepoints: dict[str, Database] = {}

    def run(self, statement: Statement) -> None:
        if statement.fault:
            raise NotUnderstoodError(statement.fault)
        if statement.sql.startswith("\\"):
            if statement.sql.split()[0][1:] not in _HARMLESS_IN_PSQL:
                raise NotUnderstoodError
            return
        words = Words.of(statement.sql, self._vendor)
        verb = words.take("begin", "start transaction", "commit", "end", "rollback", "abort")
        if verb or words.at("savepoint", "release"):
            self._control(verb, words)
        else:
            self.database = play(self.database, words, statement.place)

    def _control(self, verb: str | None, words: Words) -> None:
        words.skip("transaction", "tran", "work", "deferred", "immediate", "exclusive")
        action = words.take("to", "savepoint", "release")
        words.take("savepoint")
        name = words.identifier() if action else _TRANSACTION
        words.finish(
            *("isolation level", "serializable", "repeatable read", "read committed", "read write")
        )
        if verb in ("begin", "start transaction"):
            self._savepoints.setdefault(name, self.database)
        elif action == "savepoint":
            self._savepoints[name] = self.database
        elif verb in ("rollback", "abort") and self._vendor.rolls_back_ddl:
            self.database = self._savepoints.get(name, self.database)
        if verb in ("commit", "end", "rollback", "abort") and not action:
            self._savepoints.clear()
