"""SQL types, and what a cast from one to another does to the values.

"Is this cast lossless?" is four questions, each with its own function:

    is_injective   do distinct values stay distinct?          int to text: yes
    keeps_value    is a number still the same number?         int to text: no
    cannot_fail    is it an error on no row?                  timestamp to date: yes
    fits           can the new type store every old value?    timestamp to date: no
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import SqlglotError

Family = Literal[
    "integer", "decimal", "float", "text", "boolean", "date", "timestamp", "variant", "other"
]


class SqlType(Struct, frozen=True, cache_hash=True):
    """A type such as DECIMAL(9, 2). Most reasoning needs only its family."""

    family: Family
    name: str  # sqlglot's name for it, the same in every dialect
    parameters: tuple[int, ...] = ()  # precision and scale, or length
    fields: tuple[tuple[str, SqlType | None], ...] = ()  # of a struct, if all have names
    element: SqlType | None = None  # of an array

    @property
    def field_names(self) -> tuple[str, ...]:
        return tuple(name.lower() for name, _ in self.fields)

    @property
    def innermost(self) -> SqlType:
        """The type of an array's elements, at any depth; of anything else, its own."""
        return self.element.innermost if self.element else self

    def field(self, name: str) -> SqlType | None:
        """The type of a struct's field, whose name is matched in any letter case."""
        return next((kind for own, kind in self.fields if own.lower() == name.lower()), None)

    @property
    def is_number(self) -> bool:
        return self.family in ("integer", "decimal", "float")

    @property
    def is_time(self) -> bool:
        return self.family in ("date", "timestamp")

    @property
    def is_padded(self) -> bool:
        """Whether it is text whose trailing blanks do not count."""
        return self.name in ("CHAR", "NCHAR", "BPCHAR")

    @property
    def has_zone(self) -> bool:
        return self.name in ("TIMESTAMPTZ", "TIMESTAMPLTZ")

    @property
    def lacks_scale(self) -> bool:
        """Whether it is a decimal whose scale is not known, or differs from value to value."""
        return self.family == "decimal" and not self.parameters


BOOLEAN = SqlType("boolean", "BOOLEAN")
TEXT = SqlType("text", "TEXT")
INT = SqlType("integer", "INT")
BIGINT = SqlType("integer", "BIGINT")
DATE = SqlType("date", "DATE")
INTERVAL = SqlType("other", "INTERVAL")
USER_DEFINED = SqlType("other", "USERDEFINED")  # an enum, a domain, citext, a part of a document

_BITS = {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64, "INT128": 128}
_BIGINT_DIGITS = 19
_BITS_OF_A_REAL = 24
_UNLIMITED_TEXT = ("TEXT", "VARCHAR", "NVARCHAR", "MEDIUMTEXT", "LONGTEXT")
_EXACT_DIGITS = {"FLOAT": 6, "DOUBLE": 15}  # of the whole numbers that a float holds exactly


def sql_type(data_type: exp.DataType) -> SqlType:
    texts = [parameter.name for parameter in data_type.expressions]
    parameters = tuple(int(text) for text in texts if text.isdecimal())
    if data_type.this == exp.DType.ARRAY:
        return SqlType(
            "other", "ARRAY", element=_of_a_part(next(iter(data_type.expressions), None))
        )
    if fields := fields_of(data_type):
        return struct_type((name, _of_a_part(kind)) for name, kind in fields.items())
    if data_type.this in exp.DataType.FLOAT_TYPES and len(parameters) == 1:  # `float(53)`, in bits
        return SqlType(
            "float", "DOUBLE" if parameters[0] > _BITS_OF_A_REAL else "FLOAT", parameters
        )
    return SqlType(_family(data_type), data_type.this.name, parameters)


def struct_type(fields: Iterable[tuple[str, SqlType | None]]) -> SqlType:
    return SqlType("other", "STRUCT", fields=tuple(fields))


def fields_of(data_type: exp.Expr) -> dict[str, exp.DataType]:
    """The fields of a struct's type. Nothing unless each has a name of its own."""
    parts = data_type.expressions if data_type.this == exp.DType.STRUCT else []
    found = {p.name: p.kind for p in parts if isinstance(p, exp.ColumnDef) and p.kind}
    return found if len({name.lower() for name in found}) == len(parts) else {}


def _of_a_part(data_type: exp.Expr | None) -> SqlType:
    is_known = isinstance(data_type, exp.DataType) and isinstance(data_type.this, exp.DType)
    return sql_type(data_type) if isinstance(data_type, exp.DataType) and is_known else USER_DEFINED


@lru_cache(maxsize=4096)
def parse_type(text: str, dialect: str) -> SqlType | None:
    """The type that a text names, or None where sqlglot does not know it."""
    return sql_type(tree) if (tree := type_tree(text, dialect)) else None


def type_tree(text: str, dialect: str) -> exp.DataType | None:
    try:
        data_type = exp.DataType.build(text, dialect=dialect)
    except (SqlglotError, ValueError):
        return None
    is_known = isinstance(data_type.this, exp.DType) and data_type.this != exp.DType.UNKNOWN
    return data_type if is_known else None


def catalog_type(text: str, dialect: str) -> SqlType | None:
    """The type of a listed column. What is assumed of unlisted ones is not assumed of it."""
    return parse_type(text, dialect) or (USER_DEFINED if text else None)


def integer_range(kind: SqlType) -> range | None:
    """The values of an integer type.

    >>> integer_range(SqlType("integer", "UTINYINT"))
    range(0, 256)
    """
    bits = _BITS.get(kind.name.removeprefix("U"))
    if bits is None:
        return None
    return (
        range(2**bits) if kind.name.startswith("U") else range(-(2 ** (bits - 1)), 2 ** (bits - 1))
    )


def is_injective(source: SqlType | None, target: SqlType | None, is_lenient: bool = False) -> bool:
    """Whether a cast keeps distinct values distinct.

    An overflow is an error, not a collision, unless the cast `is_lenient`.
    """
    if target is None:
        return False
    if target.family == "text":
        return _has_room_for_text(source, target) and (source is None or _prints_in_full(source))
    if source is None or (source == target and source.lacks_scale):  # the target may have a default
        return False
    if _may_hide_scale(source):
        return False
    if source.family == "integer" and target.family in ("integer", "decimal"):
        return not is_lenient or fits(source, target)
    return source == target or (source.family, target.family) == ("date", "timestamp")


def _prints_in_full(kind: SqlType) -> bool:
    """Floats and timestamps lose digits in the default formats of some warehouses."""
    return kind.family in ("integer", "decimal", "text", "boolean", "date") or kind.name == "UUID"


def _has_room_for_text(source: SqlType | None, target: SqlType) -> bool:
    """Whether no value is cut, or loses blanks that counted."""
    if target.name not in _UNLIMITED_TEXT:
        return source == target and bool(target.parameters)
    if not target.parameters:
        return True
    longest = _longest_text(source) if source else None
    return longest is not None and longest <= target.parameters[0]


def _longest_text(kind: SqlType) -> int | None:
    if kind.family == "text":
        return next(iter(kind.parameters), None)
    digits = _digits(kind)
    return sum(digits) + len("-0.") if digits else {"UUID": 36, "DATE": 10}.get(kind.name)


def keeps_value(source: SqlType | None, target: SqlType | None, is_computed: bool) -> bool:
    """Whether a cast between numbers keeps every value, up to floating-point rounding.

    `is_computed` says that `source` was inferred for an expression, so its width is approximate.
    """
    if source is None or target is None or not source.is_number:
        return False
    if target.name == "DOUBLE":
        return source.family != "float" or source.name == "DOUBLE"
    old, new = _digits(source, only_common=True), _digits(target, only_common=True)
    # A narrow cast may turn overflow into NULL.
    if old is None or new is None or (is_computed and new[0] < _BIGINT_DIGITS):
        return False
    return not _may_hide_scale(source) and new[0] >= old[0] and new[1] >= old[1]


def _may_hide_scale(kind: SqlType) -> bool:
    """Snowflake's catalog says NUMBER whatever the scale, and that is read as a scale of 0."""
    return kind.family == "decimal" and kind.parameters[1:] == (0,)


def cannot_fail(source: SqlType | None, target: SqlType | None) -> bool:
    """Whether a cast takes every value without an error, though it may round or cut some."""
    if target is None:
        return False
    if source == target or (target.family == "text" and not target.parameters):
        return True
    if source is None:
        return False
    if source.is_number:
        return target.name == "DOUBLE" or (target.family == "integer" and fits(source, target))
    return source.is_time and target.is_time


def fits(source: SqlType | None, target: SqlType | None) -> bool:
    """Whether every value of the source type is a value of the target type."""
    if source is None or target is None:
        return False
    if source == target:
        return True
    if target.family == "text":
        limit = target.parameters[:1]
        if not limit and target.name not in _UNLIMITED_TEXT:  # a bare char holds one character
            return False
        if source.family == "text":
            return not limit or (bool(source.parameters) and source.parameters[:1] <= limit)
        return not limit and source.family not in ("other", "variant")
    if source.family == "date":
        return target.family == "timestamp"
    if source.family == target.family == "float":
        return target.name == "DOUBLE"
    if (old := integer_range(source)) and (new := integer_range(target)):
        return new.start <= old.start and old.stop <= new.stop
    digits, room = _digits(source), _digits(target)
    if digits and target.family == "float":
        return not digits[1] and digits[0] <= _EXACT_DIGITS.get(target.name, 0)
    if digits and target.family == "decimal" and not target.parameters:
        return source.family == "integer"
    if digits and room and (source.family, target.family) == ("decimal", "integer"):
        return not digits[1] and digits[0] < room[0] and not target.name.startswith("U")
    return bool(digits and room and digits[0] <= room[0] and digits[1] <= room[1])


def _digits(kind: SqlType, only_common: bool = False) -> tuple[int, int] | None:
    """How many digits it holds before and after the point.

    `only_common` answers just for integers up to BIGINT, and for DECIMAL with a stated scale.
    """
    if values := integer_range(kind):
        is_common = values.start < 0 and values.stop <= 2**63
        return (len(str(values.stop - 1)), 0) if is_common or not only_common else None
    if kind.family != "decimal" or not kind.parameters:
        return None
    if only_common and (kind.name != "DECIMAL" or len(kind.parameters) != 2):
        return None
    precision, scale, *_ = (*kind.parameters, 0)
    return precision - scale, scale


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
    "BPCHAR": "text",
    "DATE": "date",
    "DATE32": "date",
    "JSON": "variant",
    "JSONB": "variant",
    "SUPER": "variant",
    "VARIANT": "variant",
}
