"""What each adapter's macros make of an incremental strategy or a snapshot."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, structs

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.artifacts import mapping
from dbt_bcp.project.files import read_yaml
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE
from dbt_bcp.project.resources import adapter_lineage


class Adapter(Struct, frozen=True, kw_only=True):
    """The defaults are those of dbt's own macros."""

    default: str = "append"
    strategies: tuple[str, ...] = ("append", "merge", "delete+insert", "microbatch")
    # What stores one period of a microbatch model. `period` deletes that period and adds the rows.
    microbatch: Literal[
        "period", "merge", "merge if keyed", "delete+insert", "insert_overwrite", "by table type"
    ] = "period"
    drops_strays: bool = False
    # Whether `delete+insert` puts a table's name before each item of a list of keys.
    qualifies_key_lists: bool = False
    brackets_merge_predicates: bool = True
    picks_one: bool = False
    # Which keys may match NULL with NULL. `tuples` are those of `delete+insert` given as "a, b".
    null_matches: Literal["none", "tuples", "all"] = "none"
    # `plain` ones take none of the settings that came with dbt 1.9.
    snapshots: Literal["all", "plain", "none"] = "all"


_ALL = (*Adapter().strategies, "insert_overwrite")
_BY_PARTITION = ("append", "merge", "insert_overwrite", "microbatch")
_ADAPTERS = {
    "duckdb": Adapter(
        default="delete+insert",
        drops_strays=True,
        qualifies_key_lists=True,
        picks_one=True,
        null_matches="tuples",
    ),
    "postgres": Adapter(default="delete+insert", microbatch="merge"),
    "redshift": Adapter(default="delete+insert"),
    "snowflake": Adapter(default="merge", strategies=_ALL),
    "bigquery": Adapter(
        default="merge",
        strategies=("merge", "insert_overwrite", "microbatch"),
        microbatch="insert_overwrite",
    ),
    "spark": Adapter(
        strategies=_BY_PARTITION, microbatch="insert_overwrite", brackets_merge_predicates=False
    ),
    "databricks": Adapter(
        default="merge", strategies=_ALL, brackets_merge_predicates=False, null_matches="all"
    ),
    "trino": Adapter(qualifies_key_lists=True),
    "athena": Adapter(
        default="insert_overwrite",
        strategies=_BY_PARTITION,
        microbatch="by table type",
        picks_one=True,  # it merges a large batch a few partitions at a time
        snapshots="plain",
    ),
    "clickhouse": Adapter(
        default="delete+insert",
        strategies=(
            *("append", "delete+insert", "delete_insert", "legacy"),
            *("insert_overwrite", "microbatch"),
        ),
        microbatch="delete+insert",
        null_matches="all",
        snapshots="none",  # dbt finds new keys by an outer join, which there pads with no NULL
    ),
    "sqlserver": Adapter(default="merge", qualifies_key_lists=True),
    "fabric": Adapter(default="merge", microbatch="merge if keyed", qualifies_key_lists=True),
}


def adapter_of(project: Project) -> Adapter | None:
    """Older releases for SQL Server and Fabric default to `delete+insert`, as their macros show."""
    adapter = _ADAPTERS.get(project.adapter)
    names = (f"dbt_{a}.{a}__get_incremental_default_sql" for a in adapter_lineage(project.adapter))
    default = next(filter(None, (project.macros.get(f"macro.{name}") for name in names)), None)
    if adapter and default and "get_incremental_delete_insert_sql(" in default.code:
        return structs.replace(adapter, default="delete+insert")
    return adapter


@cached_on_argument
def equates_nulls(project: Project) -> bool:
    """Whether a flag, which no manifest holds, has dbt's `equals` take two NULLs for equal."""
    path = project.root / PROJECT_FILE if project.root else None
    stated = mapping(read_yaml(path, unique_keys=False)) if path and path.is_file() else {}
    return bool(mapping(stated.get("flags")).get("enable_truthy_nulls_equals_macro"))
