"""Structs as rows. They travel as one JSON text, which is far faster than a value at a time."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from typing import Any, TypeVar

import msgspec
from duckdb import DuckDBPyConnection as Connection

from dbt_bcp.errors import BcpError
from dbt_bcp.store.records import Page

T = TypeVar("T")

_LARGEST = 2**62


def insert(connection: Connection, table: str, rows: Iterable[object], **shared: object) -> None:
    """Each row is a struct or a mapping. With `shared` it has all columns but the user's own."""
    records = [{**_fields(row), **shared} for row in rows]
    if not records:
        return
    described = connection.execute(f"describe {table}").fetchall()
    columns = {name: kind for name, kind, *_ in described if name in records[0]}
    plain = [{name: _stored(record[name]) for name in columns} for record in records]
    connection.execute(
        f"insert into {table} by name select unnest(r) "
        f"from (select unnest(from_json_strict(?, '{json.dumps([columns])}')) as r)",
        [storable(json.dumps(plain, ensure_ascii=False))],
    )


def select(connection: Connection, kind: type[T], sql: str, *values: object) -> tuple[T, ...]:
    cursor = connection.execute(sql, [_stored(value) for value in values])
    names = [name for name, *_ in cursor.description]
    return tuple(
        msgspec.convert({n: _loaded(n, value) for n, value in zip(names, row, strict=True)}, kind)
        for row in cursor.fetchall()
    )


def page(
    connection: Connection, kind: type[T], sql: str, *values: object, limit: int | None, offset: int
) -> Page[T]:
    if offset < 0 or (limit or 0) < 0:
        raise BcpError("A limit or an offset cannot be negative. Pass 0 or more.")
    most = _LARGEST if limit is None else min(limit, _LARGEST)
    bounded = f"{sql} limit {most:d} offset {min(offset, _LARGEST - 1):d}"
    total = scalar(connection, f"select count(*) from ({sql})", *values)
    return Page(select(connection, kind, bounded, *values), total, offset)


def scalar(connection: Connection, sql: str, *values: object) -> Any:
    row = connection.execute(sql, [_stored(value) for value in values]).fetchone()
    return row[0] if row else None


def storable(text: str) -> str:
    """DuckDB holds only UTF-8, which has no lone surrogates."""
    return text.encode("utf-8", "replace").decode()


def _fields(row: Any) -> Mapping[str, object]:
    return row if isinstance(row, Mapping) else msgspec.structs.asdict(row)


def _stored(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).replace(tzinfo=None).isoformat(" ")
    if isinstance(value, int) and abs(value) > _LARGEST:  # an id that no row has
        return _LARGEST
    return storable(value) if isinstance(value, str) else value


def _loaded(column: str, value: object) -> object:
    if isinstance(value, datetime):
        return value.replace(tzinfo=timezone.utc)
    return json.loads(str(value)) if column in ("data", "rows") else value
