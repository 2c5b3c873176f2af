"""Results of earlier runs, as plain data under the hash of all that they depend on."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct, structs
from sqlglot import exp

from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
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
from dbt_bcp.propagation.results import (
    DerivedRule,
    KeyVerdict,
    OriginResult,
    Outcome,
    QuerySummary,
    Stop,
)
from dbt_bcp.rules.lookups import LookupRule
from dbt_bcp.rules.render.dbt_test import DbtTest
from dbt_bcp.rules.render.forms import RuleForms
from dbt_bcp.rules.rule import KeyRule, RowRule
from dbt_bcp.rules.schema_rules import SchemaRule

# Loading can build these and nothing else.
_TYPES: tuple[type[Struct], ...] = (
    *(Column, Literal, Variable, Call, Bound, Exists, SqlType, RowRule, KeyRule),
    *(DerivedRule, Outcome, Stop, OriginResult, SchemaRule, IfIncremental, Watermark),
    *(KeyVerdict, QuerySummary, LookupRule, RuleForms, DbtTest, Schema, Field, UnknownColumns),
)
_TAGS = {kind: tag for tag, kind in enumerate(_TYPES)}
_TUPLE, _DATA_TYPE, _PLAIN, _NAMES = -1, -2, -3, -4
_ENCODER = msgspec.msgpack.Encoder(enc_hook=repr)


class ResultCache:
    """Gives the entries of `earlier` runs, and collects those of this run in `used`."""

    def __init__(self, earlier: Mapping[bytes, bytes]) -> None:
        self._earlier = earlier
        self.used: dict[bytes, bytes] = {}

    def get(self, name: bytes) -> Any:
        """None if there is no such entry."""
        stored = self.used.get(name) or self._earlier.get(name)
        if not stored or (value := unpacked(stored)) is None:
            return None
        self.used[name] = stored
        return value

    def put(self, name: bytes, value: object) -> None:
        if data := packed(value):
            self.used[name] = data


def packed(value: object) -> bytes | None:
    """None if it holds something rare. It is then worked out anew each time."""
    with suppress(TypeError, UnicodeError):
        return msgspec.msgpack.encode(_encoded(value))
    return None


def unpacked(data: bytes) -> Any:
    """None if `packed` did not make it."""
    with suppress(msgspec.DecodeError, LookupError, TypeError, ValueError):
        return _decoded(msgspec.msgpack.decode(data))
    return None


def digest(value: object) -> bytes:
    try:
        content = _ENCODER.encode(value)
    except (TypeError, OverflowError, UnicodeError):
        content = ascii(value).encode()
    return blake2b(content, digest_size=16).digest()


def _encoded(value: object) -> Any:
    if value is None or type(value) in (str, int, bool, bytes):
        return value
    if isinstance(value, tuple):
        return [_TUPLE, *map(_encoded, value)]
    if isinstance(value, Struct) and type(value) in _TAGS:
        return [_TAGS[type(value)], *map(_encoded, structs.astuple(value))]
    if isinstance(value, exp.DType):
        return [_DATA_TYPE, value.name]
    if isinstance(value, dict):  # a test's arguments, as they go into YAML
        return [_PLAIN, value]
    if isinstance(value, frozenset):
        return [_NAMES, *map(_encoded, sorted(value))]
    raise TypeError(type(value))


def _decoded(data: Any) -> object:
    if type(data) is not list:
        return data
    if data[0] == _PLAIN:
        return data[1]
    tag, parts = data[0], [_decoded(p) if type(p) is list else p for p in data[1:]]
    if tag == _TUPLE:
        return tuple(parts)
    if tag == _NAMES:
        return frozenset(parts)
    if tag == _DATA_TYPE:
        return exp.DType[str(parts[0])]
    kind = _TYPES[tag]
    return kind(**dict(zip(kind.__struct_fields__, parts, strict=True)))
