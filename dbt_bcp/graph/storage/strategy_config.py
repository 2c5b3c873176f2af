"""The strategy of an incremental model or a snapshot, from its config and its adapter."""

from __future__ import annotations

from datetime import date
from typing import get_args

from msgspec import structs
from sqlglot import exp

from dbt_bcp.graph.storage.adapters import Adapter, adapter_of, equates_nulls
from dbt_bcp.graph.storage.config_terms import ConfigTerms, Lower, UnaccountedError
from dbt_bcp.graph.storage.configs import CHANGES_STRATEGY, predicates_key
from dbt_bcp.graph.storage.partitions import insert_overwrite, partition_option
from dbt_bcp.graph.storage.replaced_macros import replaced_materialization, replaced_strategy
from dbt_bcp.graph.storage.snapshot_config import newer_setting, snapshot_of
from dbt_bcp.graph.storage.strategies import (
    Append,
    BatchSize,
    DeleteInsert,
    InsertOverwrite,
    Merge,
    Microbatch,
    Snapshot,
    Strategy,
)
from dbt_bcp.project.jinja.varying_config import full_refresh_of
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

_ALIASES = {"delete_insert": "delete+insert", "legacy": "delete+insert"}


def strategy_of(node: Node, project: Project, lower: Lower) -> Strategy | str:
    """How a run changes the node's table, or a phrase that says why that is not accounted for.

    `lower` turns an expression over the table's columns into a term.
    """
    if node.materialized not in ("incremental", "snapshot"):
        return f"its materialization `{node.materialized}` is not known"
    if macro := replaced_materialization(node, project):
        return f"the project's own macro {macro} builds it"
    if not (adapter := adapter_of(project)):
        return f"how the {project.adapter} adapter keeps history is not known"
    reader = _Reader(node, project, adapter, ConfigTerms(node, project, lower))
    try:
        return reader.snapshot() if node.materialized == "snapshot" else reader.incremental()
    except UnaccountedError as reason:
        return str(reason)


def keyed_strategy(node: Node, project: Project) -> str | None:
    """`merge`, `delete+insert` or `snapshot`, if that matches rows by a `unique_key`."""
    if not node.config.get("unique_key") or node.materialized not in ("incremental", "snapshot"):
        return None
    if node.materialized == "snapshot":
        return "snapshot"
    name = _configured(node, adapter_of(project))
    name = _ALIASES.get(name, name)
    is_matched = name in ("merge", "delete+insert") and not full_refresh_of(node, project)
    return name if is_matched else None


def _configured(node: Node, adapter: Adapter | None) -> str:
    name = str(node.config.get("incremental_strategy") or "default")
    return adapter.default if adapter and name == "default" else name


class _Reader:
    """Raises `UnaccountedError` at the first thing that it cannot account for."""

    def __init__(self, node: Node, project: Project, adapter: Adapter, terms: ConfigTerms) -> None:
        self._node, self._project, self._adapter, self._terms = node, project, adapter, terms
        self._config = node.config
        self._is_keyed = bool(node.config.get("unique_key"))
        self._predicates = predicates_key(node)

    def snapshot(self) -> Snapshot:
        project, known = self._project, self._adapter.snapshots
        if known == "none":
            raise UnaccountedError(f"which rows a snapshot loads on {project.adapter} is not known")
        if (key := newer_setting(self._node)) and (
            known == "plain" or project.dbt_version < (1, 9)
        ):
            raise UnaccountedError(f"what this dbt and adapter make of its `{key}` is not known")
        self._require_dbts_macros("snapshot")
        return snapshot_of(self._node, self._terms, equates_nulls(project))

    def incremental(self) -> Strategy:
        name = _configured(self._node, self._adapter)
        if name not in self._adapter.strategies:
            raise UnaccountedError(f"its incremental strategy `{name}` is not known")
        for key in CHANGES_STRATEGY:
            is_set = self._config.get(key) and str(self._config[key]).lower() != "false"
            if is_set and key not in self._project.config.harmless.configs:
                raise UnaccountedError(f"its config `{key}` decides what a run stores")
        if partition_option(self._terms, "time_ingestion_partitioning"):
            raise UnaccountedError("it is partitioned by ingestion time, which moves a column")
        return self._microbatch() if name == "microbatch" else self._named(name)

    def _named(self, name: str) -> Append | DeleteInsert | Merge | InsertOverwrite:
        name = _ALIASES.get(name, name)
        self._require_dbts_macros(name)
        if name == "insert_overwrite":
            return insert_overwrite(self._project.adapter, self._terms)
        if name == "append" or not self._is_keyed:
            self._require_dbts_macros("append")
            return Append()
        return self._merge() if name == "merge" else self._delete_insert()

    def _merge(self) -> Merge:
        updates, keeps = self._names("merge_update_columns"), self._names("merge_exclude_columns")
        if updates and keeps:
            raise UnaccountedError("it has both `merge_update_columns` and `merge_exclude_columns`")
        is_by_equals = isinstance(self._config["unique_key"], str) and equates_nulls(self._project)
        return Merge(
            self._terms.qualified("unique_key"),
            is_narrowed=self._is_narrowed(self._adapter.brackets_merge_predicates),
            updates=updates or None,
            keeps=keeps,
            picks_one=self._adapter.picks_one,
            may_match_null=is_by_equals or self._adapter.null_matches == "all",
        )

    def _names(self, key: str) -> frozenset[str]:
        """dbt pastes the columns to update, and looks up those to exclude, in any case."""
        terms, dialect = self._terms, self._terms.dialect
        texts = terms.texts(key)
        if texts and isinstance(self._config[key], str):  # dbt would take each letter for a name
            raise terms.not_understood(key)
        if key == "merge_update_columns" and self._project.adapter != "athena":
            return frozenset(dialect.name_of(terms.column(key, text).this) for text in texts)
        if any(terms.column(key, text).name != text for text in texts):  # quotes match no name
            raise terms.not_understood(key)
        return frozenset(map(dialect.normalize, texts))

    def _delete_insert(self) -> DeleteInsert:
        adapter, terms = self._adapter, self._terms
        is_list = not isinstance(self._config["unique_key"], str)
        is_qualified = is_list and adapter.qualifies_key_lists
        key = terms.qualified("unique_key") if is_qualified else terms.select_list("unique_key")
        is_narrowed = self._is_narrowed(is_bracketed=self._project.adapter == "duckdb")
        if is_narrowed and self._project.adapter == "databricks":
            raise UnaccountedError(f"its `{self._predicates}` filter the rows that a run stores")
        is_tuple = adapter.null_matches == "tuples" and len(key) > 1 and not is_list
        return DeleteInsert(
            key, is_narrowed, may_match_null=is_tuple or adapter.null_matches == "all"
        )

    def _is_narrowed(self, is_bracketed: bool) -> bool:
        """Pasted without brackets, `a or b` reaches rows whose key is not in the batch."""
        key = self._predicates
        predicates = self._terms.texts(key)
        for sql in () if is_bracketed else predicates:
            if isinstance(self._terms.tree(key, sql), exp.Or):
                raise UnaccountedError(f"an `or` in its `{key}` reaches rows of other keys")
        return bool(predicates)

    def _microbatch(self) -> Microbatch:
        terms, config = self._terms, self._config
        self._require_dbts_macros("microbatch")
        event_time, lookback = terms.expressions("event_time"), config.get("lookback")
        if len(event_time) != 1:
            raise terms.not_understood("event_time")
        if config.get("batch_size") not in get_args(BatchSize):
            raise terms.not_understood("batch_size")
        if not isinstance(lookback, int | None):
            raise terms.not_understood("lookback")
        begin = str(config.get("begin"))
        try:
            date.fromisoformat(begin[:10])
        except ValueError:
            raise terms.not_understood("begin") from None
        return Microbatch(
            event_time[0],
            config["batch_size"],
            1 if lookback is None else lookback,
            begin,
            self._period_writes(),
            drops_strays=self._adapter.drops_strays,
        )

    def _period_writes(self) -> Append | DeleteInsert | Merge | InsertOverwrite | None:
        how = self._adapter.microbatch
        if how == "by table type":
            if self._config.get("catalog_name"):
                raise UnaccountedError("its `catalog_name` decides how a period is stored")
            how = "merge" if self._config.get("table_type") == "iceberg" else "insert_overwrite"
        elif how == "merge if keyed":
            how = "merge" if self._is_keyed else "period"
        if how != "period":
            writes = self._named(how)
            if isinstance(writes, DeleteInsert):  # it deletes within the period only
                return structs.replace(writes, is_narrowed=True)
            return writes
        if self._config.get(self._predicates):
            raise UnaccountedError(f"its `{self._predicates}` keep a period from being replaced")
        return None

    def _require_dbts_macros(self, strategy: str) -> None:
        if macro := replaced_strategy(strategy, self._node, self._project):
            raise UnaccountedError(f"the project's own macro {macro} stores its rows")
