"""A project's nodes and data tests, the same whichever version of dbt described them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct

from dbt_bcp.project.columns import is_path
from dbt_bcp.project.hooks import Hook, hooks_in
from dbt_bcp.project.resources import Resource

Severity = Literal["warn", "error"]
ResourceType = Literal["source", "seed", "model", "snapshot"]

GENERATED_TAG = "dbt_bcp"
ORIGINS = "dbt_bcp_origins"
CATCHES = "dbt_bcp_catches"
SKIP_TAG = "dbt_bcp_skip"
PASS_TAG = "dbt_bcp_passed_"  # and a digest of the code that passed


def is_stamped(tags: Collection[str], meta: Mapping[str, Any]) -> bool:
    """A test is the tool's own only if it has both the tag and a list of origins."""
    return GENERATED_TAG in tags and ORIGINS in meta


def templates_in(value: object) -> Iterator[str]:
    """The strings with Jinja in a value from YAML."""
    if isinstance(value, str) and ("{{" in value or "{%" in value):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from templates_in(item)


class DeclaredColumn(Struct, frozen=True):
    """A column as YAML lists it: a hint, often incomplete and sometimes stale."""

    name: str
    data_type: str | None = None
    quote: bool = False
    meta: Mapping[str, Any] = {}
    mask: str | None = None  # the key that masks it, such as `masking_policy`

    @property
    def is_field(self) -> bool:
        return is_path(self.name, self.quote)


class CatalogEntry(Struct, frozen=True):
    """What the warehouse held when the catalog was made."""

    columns: tuple[tuple[str, str], ...]  # (name, type), in table order
    rows: int | None = None
    bytes: int | None = None


class Constraint(Struct, frozen=True):
    """A model or column constraint."""

    type: str  # not_null, unique, primary_key, foreign_key, check or custom
    columns: tuple[str, ...]
    enforced: bool  # the contract is enforced, and the adapter rejects rows that violate it
    name: str | None = None
    expression: str | None = None
    to: str | None = None  # unique_id of a foreign key's parent
    to_columns: tuple[str, ...] = ()


class CodeResource(Resource, frozen=True, kw_only=True):
    """A node or a data test: what dbt may compile. A source and a seed have no code."""

    raw_code: str = ""
    compiled_code: str | None = None
    macros: tuple[str, ...] = ()  # unique_ids of those that dbt saw it call
    injected_ctes: tuple[str, ...] = ()  # the ephemeral models that dbt put into `compiled_code`
    yaml_path: str | None = None  # the file that describes it, relative to that file's package
    # The keys that something sets. Only those from dbt_project.yml are sure to keep their Jinja.
    unrendered_config: Mapping[str, Any] = {}
    yaml_templates: Mapping[str, Any] = {}  # the keys that hold Jinja in its schema.yml


class Node(CodeResource, frozen=True, kw_only=True):
    """A source table, seed, model or snapshot."""

    resource_type: ResourceType
    yaml_package: str | None = None
    source_name: str | None = None
    version: str | None = None
    latest_version: str | None = None
    relation_name: str | None = None
    database: str | None = None
    schema: str | None = None
    identifier: str = ""  # a source's identifier or a model's alias
    location: Mapping[str, Any] = {}  # a source's other settings that say where its rows are
    materialized: str | None = None
    language: str = "sql"
    config: Mapping[str, Any] = {}
    columns: tuple[DeclaredColumn, ...] = ()
    catalog: CatalogEntry | None = None
    contract_enforced: bool = False
    constraints: tuple[Constraint, ...] = ()
    loaded_at_field: str | None = None
    checksum: str | None = None  # SHA-256 of its file

    @property
    def label(self) -> str:
        """The name that people use: `shop.orders`, `stg_orders` or `dim_orders.v2`."""
        if self.source_name:
            return f"{self.source_name}.{self.name}"
        return f"{self.name}.v{self.version}" if self.version else self.name

    @property
    def is_raw(self) -> bool:
        """Whether its rows come from outside the project's SQL."""
        return self.resource_type in ("source", "seed")

    @property
    def keeps_history(self) -> bool:
        """Whether it may hold rows from earlier runs. A custom materialization may."""
        return not self.is_raw and self.materialized not in _REBUILT_WHOLE

    @property
    def is_microbatch(self) -> bool:
        strategy = self.config.get("incremental_strategy")
        return self.materialized == "incremental" and strategy == "microbatch"

    @property
    def has_custom_materialization(self) -> bool:
        return self.keeps_history and self.materialized not in ("incremental", "snapshot", None)

    @property
    def hooks(self) -> tuple[Hook, ...]:
        """An ephemeral model is never built, so none of its hooks runs."""
        return () if self.materialized == "ephemeral" else tuple(hooks_in(self.config))


_REBUILT_WHOLE = ("view", "table", "ephemeral", "materialized_view", "dynamic_table", "external")


class DataTest(CodeResource, frozen=True, kw_only=True):
    """A generic or singular test."""

    generic: str | None = None  # `not_null`; None for a singular test
    namespace: str | None = None  # `dbt_utils`
    overridden: bool = False  # the project replaces the macro, so the name says nothing
    arguments: Mapping[str, Any] = {}  # unrendered, without `model` and `column_name`
    column_name: str | None = None  # may be quoted, or an expression
    subject: str | None = None  # unique_id of the node that a generic test is attached to
    where: str | None = None  # None for a singular test, where dbt ignores it
    severity: Severity = "error"
    has_threshold: bool = False  # `error_if`, `warn_if` or `fail_calc` is not the default
    fail_calc: str | None = None  # unless it is `count(*)`
    stores_failures: bool = False
    raw_where: str | None = None  # `where` as written, if it holds Jinja and its file was found

    @property
    def is_generated(self) -> bool:
        return is_stamped(self.tags, self.meta)

    @property
    def stands_for(self) -> tuple[str, ...]:
        """The names of the tests whose rules a generated test states or implies."""
        listed = (self.meta.get(key) or [] for key in (ORIGINS, CATCHES))
        return tuple(str(name) for x in listed for name in (x if isinstance(x, list) else [x]))
