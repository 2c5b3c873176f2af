"""`Resource`, and the kinds of it that `nodes.py` does not hold; and macros."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct

_PARENT_ADAPTERS = {
    "redshift": "postgres",
    "databricks": "spark",
    "sqlserver": "fabric",
    "synapse": "fabric",
}


def adapter_lineage(adapter: str) -> tuple[str, ...]:
    """An adapter, and the one whose macros it inherits."""
    return (adapter, _PARENT_ADAPTERS[adapter]) if adapter in _PARENT_ADAPTERS else (adapter,)


def dbt_packages(adapter: str) -> frozenset[str]:
    """The packages whose macros come with dbt and an adapter."""
    return frozenset(("dbt", *(f"dbt_{name}" for name in adapter_lineage(adapter))))


class Macro(Struct, frozen=True, kw_only=True):
    """A macro of the project, of a package or of dbt itself."""

    unique_id: str
    name: str
    package: str
    path: str = ""
    code: str = ""  # with its `{% macro %}` and `{% endmacro %}` tags
    macros: tuple[str, ...] = ()  # those that dbt saw it call, after dispatch


def macro_closure(
    macros: Mapping[str, Macro], unique_ids: Iterable[str], packages: Collection[str] = ()
) -> list[Macro]:
    """Some macros and all that they call. With `packages`, it stops at a macro of any other."""
    found: dict[str, Macro] = {}
    pending = list(unique_ids)
    while pending:
        macro = macros.get(pending.pop())
        if macro and macro.unique_id not in found and (not packages or macro.package in packages):
            found[macro.unique_id] = macro
            pending += macro.macros
    return list(found.values())


class Owner(Struct, frozen=True):
    """Who is responsible for an exposure."""

    name: str | None = None
    emails: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.name or ", ".join(self.emails)


class Resource(Struct, frozen=True, kw_only=True):
    """What nodes, tests, exposures and the semantic layer have in common."""

    unique_id: str
    name: str
    package: str
    path: str = ""  # its SQL, CSV or YAML file, relative to its package
    fqn: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    meta: Mapping[str, Any] = {}

    @property
    def label(self) -> str:
        """The name that people use."""
        return self.name


class Exposure(Resource, frozen=True, kw_only=True):
    """A dashboard or another consumer of models, outside dbt."""

    owner: Owner = Owner()


class Fixture(Struct, frozen=True, kw_only=True):
    """The rows that a unit test gives as one input, or expects."""

    node: str | None  # unique_id of the relation that it stands for
    format: str = "dict"  # dict, csv or sql
    columns: tuple[str, ...] = ()  # empty for SQL
    rows: Any = None  # as the manifest has them
    sql: str | None = None
    file: str | None = None  # the name of a fixture file, where the rows are not inline


class UnitTest(Resource, frozen=True, kw_only=True):
    """A dbt unit test: rows given to one model, and the rows expected of it."""

    model: str | None = None  # unique_id
    given: tuple[Fixture, ...] = ()
    expect: Fixture | None = None
    overrides: Mapping[str, Any] = {}  # what it puts in the place of each macro, var and env var


class SemanticElement(Struct, frozen=True):
    """An entity, a dimension or a measure of a semantic model."""

    kind: Literal["entity", "dimension", "measure"]
    name: str
    expr: str | None = None

    @property
    def sql(self) -> str:
        """The expression over the model's columns. Without `expr`, the name is the column."""
        return self.expr or self.name


class SemanticModel(Resource, frozen=True, kw_only=True):
    """The semantic layer's description of one model."""

    model: str | None = None  # unique_id
    elements: tuple[SemanticElement, ...] = ()
    time_dimension: str | None = None  # the default `agg_time_dimension`


class Metric(Resource, frozen=True, kw_only=True):
    """A metric of the semantic layer, or one from before dbt 1.6."""

    measures: tuple[str, ...] = ()  # names, in the semantic models that it depends on
    expressions: tuple[str, ...] = ()  # SQL that reads the model's own columns, with no measure
    filters: tuple[str, ...] = ()  # Jinja, such as `{{ Dimension('order__status') }} = 'paid'`
