"""Results of earlier runs, as plain data under the hash of all that they depend on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from hashlib import blake2b
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct, structs
from sqlglot import exp

from dbt_bcp.graph.terms import (
    Bound,
    Call,
    Column,
    Exists,
    IfIncremental,
    Literal,
    Variable,
    Watermark,
)
from dbt_bcp.graph.types import SqlType
from dbt_bcp.propagation.results import DerivedRule, KeyVerdict, OriginResult, Outcome, Stop
from dbt_bcp.rules.rule import KeyRule, RowRule
from dbt_bcp.rules.schema_rules import SchemaRule

T = TypeVar("T")

# Loading can build these and nothing else.
_TYPES: tuple[type[Struct], ...] = (
    *(Column, Literal, Variable, Call, Bound, Exists, SqlType, RowRule, KeyRule),
    *(DerivedRule, Outcome, Stop, OriginResult, SchemaRule, IfIncremental, Watermark),
    KeyVerdict,
)
_TAGS = {kind: tag for tag, kind in enumerate(_TYPES)}
_TUPLE, _DATA_TYPE = -1, -2
_ENCODER = msgspec.msgpack.Encoder(enc_hook=repr)


class ResultCache:
    """Reuses the `earlier` run's entries, and collects this run's in `used`. None turns it off."""

    def __init__(self, earlier: Mapping[bytes, bytes] | None = None) -> None:
        self._earlier = earlier
        self.used: dict[bytes, bytes] = {}

    def get_or_compute(self, key: Callable[[], object], compute: Callable[[], T]) -> T:
        if self._earlier is None:
            return compute()
        name = digest(key())
        if (stored := self.used.get(name) or self._earlier.get(name)) is not None:
            try:
                value = cast(T, _decoded(msgspec.msgpack.decode(stored)))
            except (msgspec.DecodeError, LookupError, TypeError, ValueError):
                pass
            else:
                self.used[name] = stored
                return value
        value = compute()
        try:
            self.used[name] = msgspec.msgpack.encode(_encoded(value))
        except (TypeError, UnicodeError):
            self.used.pop(name, None)  # it holds something rare, and is worked out each time
        return value


def digest(value: object) -> bytes:
    try:
        content = _ENCODER.encode(value)
    except (TypeError, OverflowError, UnicodeError):
        content = ascii(value).encode()
    return blake2b(content, digest_size=16).digest()


def _encoded(value: object) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, tuple):
        return [_TUPLE, *map(_encoded, value)]
    if isinstance(value, Struct) and type(value) in _TAGS:
        return [_TAGS[type(value)], *map(_encoded, structs.astuple(value))]
    if isinstance(value, exp.DType):
        return [_DATA_TYPE, value.name]
    raise TypeError(type(value))


def _decoded(data: Any) -> object:
    if type(data) is not list:
        return data
    tag, parts = data[0], [_decoded(p) if type(p) is list else p for p in data[1:]]
    if tag == _TUPLE:
        return tuple(parts)
    if tag == _DATA_TYPE:
        return exp.DType[str(parts[0])]
    kind = _TYPES[tag]
    return kind(**dict(zip(kind.__struct_fields__, parts, strict=True)))


def key_of(value: object) -> object:
    """Rules as a key: unlike their JSON, this tells a row rule from a key rule."""
    try:
        return _encoded(value)
    except TypeError:
        return repr(value)
