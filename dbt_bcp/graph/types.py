"""SQL types, as far as rules care about them."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import SqlglotError

Family = Literal[
    "integer", "decimal", "float", "text", "boolean", "date", "timestamp", "variant", "other"
]


class SqlType(Struct, frozen=True, cache_hash=True):
    family: Family
    name: str  # sqlglot's name for it, the same in every dialect
    parameters: tuple[int, ...] = ()  # precision and scale, or length

    @property
    def is_number(self) -> bool:
        return self.family in ("integer", "decimal", "float")


BOOLEAN = SqlType("boolean", "BOOLEAN")
TEXT = SqlType("text", "TEXT")
INT = SqlType("integer", "INT")
BIGINT = SqlType("integer", "BIGINT")
DATE = SqlType("date", "DATE")
INTERVAL = SqlType("other", "INTERVAL")


def sql_type(data_type: exp.DataType) -> SqlType:
    texts = [parameter.name for parameter in data_type.expressions]
    parameters = tuple(int(text) for text in texts if text.isdecimal())
    return SqlType(_family(data_type), data_type.this.name, parameters)


@lru_cache(maxsize=4096)
def parse_type(text: str, dialect: str) -> SqlType | None:
    """The type that a catalog names, or None where sqlglot does not know it."""
    try:
        data_type = exp.DataType.build(text, dialect=dialect)
    except (SqlglotError, ValueError):
        return None
    is_known = isinstance(data_type.this, exp.DType) and data_type.this != exp.DType.UNKNOWN
    return sql_type(data_type) if is_known else None


def _family(data_type: exp.DataType) -> Family:
    kind = data_type.this
    if kind in exp.DataType.INTEGER_TYPES and kind != exp.DType.BIT:
        return "integer"
    if kind in exp.DataType.FLOAT_TYPES:
        return "float"
    if kind in exp.DataType.REAL_TYPES:
        return "decimal"
    if kind in exp.DataType.TEXT_TYPES:
        return "text"
    if kind.name.startswith(("TIMESTAMP", "DATETIME")):
        return "timestamp"
    return _FAMILIES.get(kind.name, "other")


_FAMILIES: dict[str, Family] = {
    "BOOLEAN": "boolean",
    "DATE": "date",
    "DATE32": "date",
    "JSON": "variant",
    "JSONB": "variant",
    "SUPER": "variant",
    "VARIANT": "variant",
}
