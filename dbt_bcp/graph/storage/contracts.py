"""What an enforced contract does as the SELECT's rows go into its columns: order and casts.

dbt checks that each column is of the declared kind, but not its size. So 1.001 and 1.002 pass as
`numeric(10, 2)`, and are both stored as 1.00.
"""

from __future__ import annotations

from collections.abc import Mapping

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.schema import Field, Schema
from dbt_bcp.graph.syntax import cast
from dbt_bcp.graph.terms import ROW, Column, Term, substitute
from dbt_bcp.graph.types import SqlType, fits, parse_type
from dbt_bcp.project.nodes import Node

# Where a text that is too long is an error, or no length is kept. Others cut trailing spaces.
_NEVER_CUTS_TEXT = ("snowflake", "bigquery", "duckdb")
_BARE_DECIMAL_KEEPS_SCALE = ("postgres", "bigquery", "oracle")
_TEXTS, _INTEGERS = "TEXT VARCHAR CHAR BPCHAR", "TINYINT SMALLINT INT BIGINT"
# The types that an adapter reports under one name.
_KINDS = {
    "bigquery": (_TEXTS, _INTEGERS),
    "duckdb": (_TEXTS,),
    "postgres": (_TEXTS, "SMALLINT INT", "FLOAT DOUBLE"),
    "snowflake": (_TEXTS, f"{_INTEGERS} DECIMAL", "FLOAT DOUBLE"),
}


def contract_casts(node: Node, dialect: Dialect) -> dict[str, SqlType]:
    """The declared type of each column whose values it may change."""
    if not _makes_its_table(node):
        return {}
    declared = ((c, parse_type(c.data_type or "", dialect.name)) for c in node.columns)
    return {
        dialect.normalize(column.name, column.quote): kind
        for column, kind in declared
        if kind and _may_change_values(kind, dialect.name)
    }


def in_contract_order(schema: Schema, node: Node, dialect: Dialect) -> Schema:
    """dbt creates the table from the YAML, and fills it by name."""
    if not _makes_its_table(node) or schema.is_open:
        return schema
    declared = [dialect.normalize(column.name, column.quote) for column in node.columns]
    if not {field.name for field in schema.fields} <= set(declared):
        return schema
    fields = sorted(schema.fields, key=lambda field: declared.index(field.name))
    return Schema((*fields, *(entry for entry in schema.entries if not isinstance(entry, Field))))


def passes_for(actual: SqlType, declared: SqlType, dialect: Dialect) -> bool:
    """Whether dbt's check of a contract takes a column of one type for the other."""
    if dialect.name == "duckdb" and declared.family == "decimal":  # it alone compares the size
        sizes = {(*(kind.parameters or (18, 3)), 0)[:2] for kind in (actual, declared)}
        return actual.family == "decimal" and len(sizes) == 1
    names = {actual.name, declared.name}
    return len(names) == 1 or any(names <= {*each.split()} for each in _KINDS.get(dialect.name, ()))


def may_round(actual: SqlType | None, declared: SqlType, dialect: Dialect) -> bool:
    """Whether a value that passes dbt's check may be stored with fewer digits."""
    is_exact = dialect.name == "duckdb" or fits(actual, declared)
    return declared.family in ("decimal", "float", "timestamp") and not is_exact


def _makes_its_table(node: Node) -> bool:
    return node.contract_enforced and node.materialized not in ("view", "ephemeral")


def as_stored(term: Term, casts: Mapping[str, SqlType]) -> Term:
    """A term over a row of the table, as one over the row that the SELECT gave."""

    def stored(column: Column) -> Term | None:
        is_cast = column.owner == ROW and column.name in casts
        return cast(column, casts[column.name]) if is_cast else None

    return substitute(term, stored) if casts else term


def _may_change_values(kind: SqlType, dialect: str) -> bool:
    match kind.family:
        case "decimal":
            return bool(kind.parameters) or dialect not in _BARE_DECIMAL_KEEPS_SCALE
        case "integer":
            return dialect == "snowflake"  # where every NUMBER is of one kind
        case "float":  # dbt takes `real` and `double precision` for one kind there
            is_narrow = kind.name == "FLOAT" or bool(kind.parameters)
            return is_narrow and dialect in ("postgres", "redshift")
        case "text":
            is_sized = bool(kind.parameters) or kind.name in ("CHAR", "NCHAR")
            return is_sized and dialect not in _NEVER_CUTS_TEXT
    return bool(kind.parameters)
