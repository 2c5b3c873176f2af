"""The parts of dbt's JSON artifacts that are read, decoded without building the rest."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.project.files import read_bytes

MAX_ARTIFACT_BYTES = 2 * 2**30

T = TypeVar("T")
Json = dict[str, Any]


class DependsOn(Struct, gc=False):
    """The `depends_on` of a manifest's entry."""

    nodes: list[Any] | None = None
    macros: list[Any] | None = None


class RawColumn(Struct, gc=False):
    """An entry of a node's `columns`."""

    name: Any = None
    data_type: Any = None
    quote: Any = None
    meta: Any = None
    config: Any = None
    constraints: Any = None
    masking_policy: Any = None
    column_mask: Any = None
    policy_tags: Any = None


class _RawCte(Struct, gc=False):
    id: Any = None


class RawNode(Struct, gc=False):
    """An entry of `nodes` or `sources`. Types vary between versions, so few are demanded."""

    resource_type: Any = None
    name: Any = None
    package_name: Any = None
    original_file_path: Any = None
    patch_path: Any = None
    fqn: Any = None
    source_name: Any = None
    version: Any = None
    latest_version: Any = None
    relation_name: Any = None
    database: Any = None
    schema: Any = None
    unrendered_database: Any = None
    unrendered_schema: Any = None
    external: Any = None
    identifier: Any = None
    alias: Any = None
    language: Any = None
    raw_code: Any = None
    raw_sql: Any = None
    compiled_code: Any = None
    compiled_sql: Any = None
    extra_ctes: list[_RawCte] | None = None
    checksum: Any = None
    depends_on: DependsOn | None = None
    tags: Any = None
    meta: Any = None
    source_meta: Any = None
    config: Any = None
    columns: dict[str, RawColumn] | list[RawColumn] | None = None
    contract: Any = None
    constraints: Any = None
    loaded_at_field: Any = None
    test_metadata: Any = None
    column_name: Any = None
    attached_node: Any = None
    unrendered_config: Any = None
    refs: Any = None
    sources: Any = None


class _RawMacro(Struct, gc=False):
    name: Any = None
    package_name: Any = None
    original_file_path: Any = None
    macro_sql: Any = None
    depends_on: DependsOn | None = None


class RawManifest(Struct, gc=False):
    """`manifest.json`."""

    metadata: Json | None = None
    nodes: dict[str, RawNode] | None = None
    sources: dict[str, RawNode] | None = None
    disabled: dict[str, list[RawNode] | None] | None = None
    functions: dict[str, RawNode] | None = None
    macros: dict[str, _RawMacro] | None = None
    exposures: dict[str, Json] | None = None
    unit_tests: dict[str, Json] | None = None
    semantic_models: dict[str, Json] | None = None
    metrics: dict[str, Json] | None = None


def decode(path: Path, kind: type[T], remedy: str) -> T:
    """Reads a JSON file as a `kind`. `remedy` ends the error's message if it cannot."""
    data = read_bytes(path, MAX_ARTIFACT_BYTES, remedy)
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # Slower, but it takes a BOM, UTF-16, and the NaN that Python writes.
            return msgspec.convert(json.loads(data), kind)
    except msgspec.ValidationError as error:
        raise BcpError(f"{path} is not what dbt writes: {error}. {remedy}") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        problem = f"is truncated or is not JSON ({cause})" if error.doc.strip() else "is empty"
        raise BcpError(f"{path} {problem}. {remedy}") from None
    except (ValueError, RecursionError):
        raise BcpError(f"{path} is damaged or is not JSON. {remedy}") from None


def text(value: object) -> str | None:
    """A scalar as text; None for anything else, and for empty text."""
    return (str(value) or None) if isinstance(value, (str, int, float)) else None


def texts(value: object) -> tuple[str, ...]:
    """A list of scalars, or a single one."""
    return tuple(filter(None, map(text, value if isinstance(value, list) else [value])))


def distinct(*values: object) -> tuple[str, ...]:
    """The scalars of several lists, each once, in order."""
    return tuple(dict.fromkeys(item for value in values if value for item in texts(value)))


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def posix(path: object) -> str:
    """A manifest compiled on Windows has backslashes."""
    return (text(path) or "").replace("\\", "/")


def is_enabled(config: object) -> bool:
    return mapping(config).get("enabled") is not False
