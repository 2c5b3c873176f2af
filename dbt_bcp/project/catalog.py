"""`catalog.json`: the columns and sizes that the warehouse reported."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.project.artifacts import Json, decode, mapping, text
from dbt_bcp.project.nodes import CatalogEntry

_REMEDY = "Run `dbt docs generate` to write it again, or do without a catalog."
_ROWS = ("row_count", "num_rows", "rows")
_BYTES = ("bytes", "num_bytes", "size")  # dbt-redshift turns its count of blocks into bytes


class _Column(Struct, gc=False):
    name: Any = None
    type: Any = None
    index: Any = None


class _Table(Struct, gc=False):
    columns: dict[str, _Column] | None = None
    stats: Json | None = None


class _Catalog(Struct, gc=False):
    metadata: Json | None = None
    nodes: dict[str, _Table] | None = None
    sources: dict[str, _Table] | None = None


def read_catalog(path: Path) -> dict[str, CatalogEntry]:
    """The entries by unique_id. A table listed without columns is as good as absent."""
    catalog = decode(path, _Catalog, _REMEDY)
    schema = text(mapping(catalog.metadata).get("dbt_schema_version")) or "catalog"
    if "catalog" not in schema or (catalog.nodes is None and catalog.sources is None):
        raise BcpError(
            f"{path} is not a dbt catalog. Pass the catalog.json of `dbt docs generate`."
        )
    return {
        unique_id: CatalogEntry(
            _columns(table.columns), _statistic(table, _ROWS), _statistic(table, _BYTES)
        )
        for unique_id, table in {**(catalog.nodes or {}), **(catalog.sources or {})}.items()
        if table.columns
    }


def _columns(columns: dict[str, _Column]) -> tuple[tuple[str, str], ...]:
    ordered = sorted(columns.items(), key=lambda item: _number(item[1].index) or 0)
    named = {text(column.name) or key: text(column.type) or "" for key, column in ordered}
    # BigQuery lists each field of a struct after it, as `column.field`.
    return tuple(
        (name, type_)
        for name, type_ in named.items()
        if "." not in name or not _is_nested(named.get(name.partition(".")[0], ""))
    )


def _is_nested(type_: str) -> bool:
    return type_.upper().startswith(("STRUCT", "ARRAY", "RECORD"))


def _statistic(table: _Table, names: tuple[str, ...]) -> int | None:
    for name in names:
        statistic = mapping(mapping(table.stats).get(name))
        value = _number(statistic.get("value"))
        if value is not None and statistic.get("include") is not False:
            return int(value)
    return None


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) and number >= 0 else None
