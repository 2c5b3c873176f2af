"""The name under which each adapter's `get_columns_in_relation` reports a type.

DuckDB's and PostgreSQL's are from execution, by tests/warehouses/test_reported_types.py.
Snowflake's and BigQuery's are from the vendor's reference and the adapter's code.
"""

from __future__ import annotations

from dbt_bcp.graph.types import SqlType
from dbt_bcp.project.project import Project

# For each reported name, sqlglot's names of the types that have it. A `*` allows a size.
_REPORTED = {
    "duckdb": {
        **{name: name for name in ("BIGINT", "BOOLEAN", "DATE", "DOUBLE", "FLOAT", "JSON")},
        **{name: name for name in ("SMALLINT", "TIME", "TINYINT", "UUID")},
        "HUGEINT": "INT128",
        "INTEGER": "INT",
        "TIMESTAMP": "TIMESTAMP TIMESTAMPNTZ DATETIME",
        "TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ",
        "VARCHAR": "TEXT* VARCHAR* CHAR*",
    },
    "postgres": {
        **{name: name for name in ("BIGINT", "BOOLEAN", "DATE", "JSON", "JSONB", "SMALLINT")},
        **{name: name for name in ("TEXT", "UUID")},
        "CHARACTER VARYING": "VARCHAR*",
        "DOUBLE PRECISION": "DOUBLE",
        "INTEGER": "INT",
        "NUMERIC": "DECIMAL*",
        "REAL": "FLOAT",
        "TIME WITHOUT TIME ZONE": "TIME*",
        "TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ*",
        "TIMESTAMP WITHOUT TIME ZONE": "TIMESTAMP*",
    },
    # A bare TIMESTAMP is whichever of the three the account says.
    "snowflake": {
        **{name: name for name in ("BOOLEAN", "DATE", "VARIANT")},
        "FLOAT": "FLOAT DOUBLE",
        "NUMBER": "DECIMAL* INT BIGINT SMALLINT TINYINT",
        "TIME": "TIME*",
        "TIMESTAMP_LTZ": "TIMESTAMPLTZ*",
        "TIMESTAMP_NTZ": "TIMESTAMPNTZ*",
        "TIMESTAMP_TZ": "TIMESTAMPTZ*",
        "VARCHAR": "TEXT* VARCHAR* CHAR*",
    },
    "bigquery": {
        **{name: name for name in ("BOOLEAN", "DATE", "JSON", "TIME")},
        "BIGNUMERIC": "BIGDECIMAL*",
        "DATETIME": "TIMESTAMP",
        "FLOAT64": "DOUBLE",
        "INT64": "INT BIGINT SMALLINT TINYINT",
        "NUMERIC": "DECIMAL*",
        "STRING": "TEXT*",
        "TIMESTAMP": "TIMESTAMPTZ",
    },
}


def reports_copies_alike(project: Project) -> bool:
    """Whether a star lists what the adapter does, and a copied column is reported as its source."""
    return project.adapter in _REPORTED


def reported_type(kind: SqlType | None, project: Project) -> str | None:
    """None if it is not known. From 2.0, dbt has other adapters than those that were read."""
    if kind is None or project.dialect != project.adapter or project.dbt_version >= (2,):
        return None
    if project.adapter == "duckdb" and kind.name == "DECIMAL":
        precision, scale, *_ = (*(kind.parameters or (18, 3)), 0)
        return f"DECIMAL({precision},{scale})"
    spellings = {f"{kind.name}*"} if kind.parameters else {kind.name, f"{kind.name}*"}
    names = _REPORTED.get(project.adapter, {}).items()
    return next((name for name, kinds in names if spellings.intersection(kinds.split())), None)
