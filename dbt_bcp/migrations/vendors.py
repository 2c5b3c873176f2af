"""How applications' databases differ, as far as their migrations go."""

from __future__ import annotations

from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.graph.dialects import Dialect, dialect_named
from dbt_bcp.project.suggestions import did_you_mean


class Vendor(Struct, frozen=True):
    """One kind of database."""

    name: str  # sqlglot's
    default_schema: str | None = None
    quotes_keep_case: bool = False  # elsewhere, names are compared in any case
    rolls_back_ddl: bool = True
    declares_indexes: bool = False  # among a table's columns, as in `KEY name (a)`
    ends_routines_at_go: bool = False
    casts_cut: bool = True  # text that is too long for the type

    @property
    def dialect(self) -> Dialect:
        return dialect_named(self.name)


_POSTGRES = Vendor("postgres", "public", quotes_keep_case=True)
_MYSQL = Vendor("mysql", rolls_back_ddl=False, declares_indexes=True)
_TSQL = Vendor("tsql", "dbo", ends_routines_at_go=True)
_VENDORS = {
    "postgres": _POSTGRES,
    "postgresql": _POSTGRES,
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": Vendor("sqlite", "main", casts_cut=False),
    "sqlserver": _TSQL,
    "tsql": _TSQL,
}


def vendor_named(name: str) -> Vendor:
    if name.lower() not in _VENDORS:
        hint = did_you_mean(name, _VENDORS) or " Name postgres, mysql, sqlite or sqlserver."
        raise BcpError(f"Migrations cannot be read in the dialect {name!r}.{hint}")
    return _VENDORS[name.lower()]
