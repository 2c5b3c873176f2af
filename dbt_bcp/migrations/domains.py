"""PostgreSQL's domains: a type with constraints, which hold for each column that has it."""

from __future__ import annotations

from msgspec.structs import replace

from dbt_bcp.migrations import definitions
from dbt_bcp.migrations.database import Database, Name, Table
from dbt_bcp.migrations.vendors import Vendor
from dbt_bcp.migrations.words import NotUnderstoodError, Words

_VALUE = "value"


def create_domain(database: Database, words: Words) -> Database:
    name = words.name().name
    words.take("as")
    domain = definitions.with_column(Table(name=Name(None, name)), _VALUE, words, database)
    default = f"{name}_{_VALUE}_check"  # as a table's would be called
    checks = (
        replace(c, name=f"{name}_check") if c.name == default else c for c in domain.constraints
    )
    return _with_domain(database, replace(domain, constraints=tuple(checks)))


def alter_domain(database: Database, words: Words) -> Database:
    domain = database.domains.get(words.name().name)
    if words.at("owner to", "set schema", "set default", "drop default", "validate"):
        return database
    if words.take("add"):
        domain = domain and definitions.with_constraint(domain, words)
    elif words.take("set not null"):
        domain = domain and domain.altering(_VALUE, not_null=True)
    elif domain and words.take("drop not null"):
        domain = domain.altering(_VALUE, not_null=False)
    elif domain and words.take("drop constraint"):
        words.take("if exists")
        if (gone := domain.constraint(words.identifier())) is None:
            raise NotUnderstoodError
        domain = domain.without_constraint(gone)
    else:
        raise NotUnderstoodError
    return _with_domain(database, domain) if domain else database


def base_type(spelled: str, database: Database, vendor: Vendor) -> str:
    """The type that a domain is made from. Any other is its own."""
    chain = _chain(Words.of(spelled, vendor).name().name, database)
    return (chain[-1].columns[_VALUE].type or spelled) if chain else spelled


def spelled_out(database: Database) -> Database:
    """With the type and the constraints of each domain stated on its columns."""
    for table in database.tables.values() if database.domains else ():
        for name, column in table.columns.items():
            for domain in _chain(column.type, database):
                table = _applied(table, name, domain, database)
        database = database.with_table(table)
    return database


def _chain(kind: str | None, database: Database) -> list[Table]:
    """The domain of this name, and those that it is made from."""
    found: list[Table] = []
    while (domain := database.domains.get(kind or "")) and domain not in found:
        found.append(domain)
        kind = domain.columns[_VALUE].type
    return found


def _applied(table: Table, name: str, domain: Table, database: Database) -> Table:
    base = domain.columns[_VALUE]
    not_null = base.not_null or table.columns[name].not_null
    values = database.enums.get(base.type or "")
    table = table.altering(name, type=base.type, values=values, not_null=not_null)
    checks = (replace(each, columns=(name,)) for each in domain.constraints)
    return replace(table, constraints=(*table.constraints, *checks))


def _with_domain(database: Database, domain: Table) -> Database:
    return replace(database, domains={**database.domains, domain.name.name: domain})
