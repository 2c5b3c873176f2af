"""Plain YAML data as typed structs, with errors that name the key and suggest a correction."""

from __future__ import annotations

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

from msgspec import Struct, structs

from dbt_bcp.errors import BcpError
from dbt_bcp.phrases import Phrase
from dbt_bcp.project.suggestions import did_you_mean

T = TypeVar("T")

_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def typed(kind: type[T], value: object, origin: object, prefix: str = "") -> T:
    """Builds a `kind` from `value`, which was read from `origin` with `prefix` on its keys.

    A field is a struct, a mapping, a tuple, a literal, a scalar, a class with a `parse` method,
    or one of those `| None`. An empty key takes its default, and one item stands for a list of
    one. A struct's `__post_init__` refuses its values by raising ValueError.
    """
    try:
        return cast(T, _build(kind, value, ""))
    except _InvalidError as error:
        key, problem = error.args
        raise BcpError(f"{origin}: {prefix + key + ': ' if key else ''}{problem}") from None


class _InvalidError(Exception):
    """Holds the key's path and the problem."""


def _build(kind: Any, value: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else _build(present, value, key)
    if origin is Literal:
        choice = str(value).lower()
        if choice not in arguments:
            hint = did_you_mean(choice, arguments)
            raise _InvalidError(key, f"{value!r} is not one of {', '.join(arguments)}.{hint}")
        return choice
    if origin is tuple:
        items = value if isinstance(value, list) else [value]
        return tuple(_build(arguments[0], item, _item(key, i)) for i, item in enumerate(items))
    if origin is Mapping:
        entries = _entries(value, key).items()
        return {name: _build(arguments[1], item, f"{key}.{name}") for name, item in entries}
    try:
        if issubclass(kind, Struct):
            return kind(**_fields(kind, _entries(value, key), key))
        if hasattr(kind, "parse"):
            return kind.parse(value)
    except ValueError as error:
        raise _InvalidError(key, str(error)) from None
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    remedy = " Put it in quotes." if kind is str and value is not None else ""
    raise _InvalidError(key, f"expected {_EXPECTED[kind]}, found {_describe(value)}.{remedy}")


def _item(key: str, index: int) -> str:
    return str(Phrase(f"{key}[{index}]", page=f"{key} (item {index + 1})"))


def _entries(value: object, key: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise _InvalidError(key, f"expected `key: value` entries, found {_describe(value)}.")
    return {str(name): item for name, item in value.items()}


def _fields(kind: type[Struct], entries: dict[str, Any], key: str) -> dict[str, Any]:
    fields = {field.encode_name: field for field in structs.fields(kind)}
    for name in entries:
        if name not in fields:
            hint = did_you_mean(name, fields) or f" The keys are {', '.join(fields)}."
            raise _InvalidError(key, f"unknown key {name!r}.{hint}")
    built = {}
    for name, field in fields.items():
        if entries.get(name) is not None:
            built[field.name] = _build(field.type, entries[name], f"{key}.{name}".lstrip("."))
        elif field.required:
            raise _InvalidError(key, f"the key {name!r} is missing. Add it.")
    return built


def _describe(value: object) -> str:
    kinds = {dict: "a mapping", list: "a list", NoneType: "nothing"}
    return kinds.get(type(value)) or repr(value)[:60]
