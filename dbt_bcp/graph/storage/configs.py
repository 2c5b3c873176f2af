"""Which keys of a model's config leave its table with just the rows of its SELECT.

A key that is not listed here stops rules and facts, since adapters keep adding such keys as
ClickHouse's `engine`, under which two rows with one key become one.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.storage.statements import HARMLESS_OPTION
from dbt_bcp.project.hooks import HOOK_KEYS
from dbt_bcp.project.jinja.relation_names import template_code
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

# Keys under which a strategy stores other rows or values than it does by itself.
CHANGES_STRATEGY = (
    *("matched_condition", "not_matched_condition", "skip_matched_step", "skip_not_matched_step"),
    *("not_matched_by_source_condition", "not_matched_by_source_action"),  # Databricks
    *("merge_clauses", "merge_on_using_columns", "merge_update_set_expressions"),
    *("merge_update_condition", "merge_insert_condition"),  # DuckDB
    *("insert_condition", "update_condition", "delete_condition"),
    *("merge_update_columns_rules", "merge_update_columns_default_rule"),  # Athena
    "delete_not_matched_by_source",  # Fabric
    "overwrite_columns",  # Snowflake
    "inserts_only",  # ClickHouse
)
_HARMLESS_KEYS = {
    "dbt": """
        enabled alias schema database project dataset catalog catalog_name tags meta group access
        docs description materialized persist_docs quoting column_types full_refresh grants
        contract packages on_configuration_change on_error event_time freshness static_analysis
        latest_version_pointer config_keys_used config_keys_defaults meta_keys_used
        meta_keys_defaults state compute""",
    # `strategy_of` reads these, or stops at them.
    "incremental models and snapshots": f"""
        incremental_strategy unique_key incremental_predicates predicates merge_update_columns
        merge_exclude_columns batch_size begin lookback partitions strategy updated_at check_cols
        hard_deletes invalidate_hard_deletes snapshot_meta_column_names dbt_valid_to_current
        {" ".join(CHANGES_STRATEGY)}""",
    "how a run goes about its strategy": """
        on_schema_change merge_with_schema_evolution concurrent_batches target_schema
        target_database tmp_relation_type views_enabled target_alias source_alias""",
    "layout": """
        partition_by partitioned_by partition_type partition_config cluster_by clustered_by
        order_by sorted_by buckets bucketed_by bucket_count distributed_by sharding_key indexes
        index primary_key keys duplicate_key sort sort_type dist distribution as_columnstore zorder
        liquid_clustered_by auto_liquid_cluster automatic_clustering projections compression
        write_compression table_compression_clause parallel replication_num unlogged transient
        table_format external_volume base_location_root base_location_subpath storage_uri
        location_root include_full_name_in_path external_location s3_data_dir s3_data_naming
        s3_tmp_table_dir tblproperties table_properties require_partition_filter""",
    "running and keeping": """
        snowflake_warehouse snowflake_initialization_warehouse query_tag query_tags query_group
        databricks_compute work_group reservation timeout job_execution_timeout_seconds
        refresh_mode initialize auto_refresh enable_refresh refresh_interval_minutes schedule
        backup bind hours_to_expiration data_retention_time_in_days change_tracking
        max_data_extension_time_in_days enable_change_history on_table_exists ha versions_to_keep
        native_drop force_batch partitions_limit use_safer_relation_operations view_update_via_alter
        auto_provision_aad_principals glue_register glue_database plugin""",
    "access and labels": """
        copy_grants secure view_security sql_security definer grant_access_to kms_key_name labels
        labels_from_meta resource_tags table_tag databricks_tags lf_tags_config lf_grants
        lf_inherited_tags comment""",
    "packages, and notes that teams keep": """
        elementary re_data_monitored re_data_time_filter re_data_anomaly_detector re_data_metrics
        re_data_columns re_data_owners dbt-osmosis dbt-osmosis-options always_create_constraint
        owner owners team domain maturity""",
}
_HARMLESS = frozenset((*" ".join(_HARMLESS_KEYS.values()).split(), *HOOK_KEYS))
HISTORY_KEYS = frozenset(
    f"""{_HARMLESS_KEYS["incremental models and snapshots"]}
    {_HARMLESS_KEYS["how a run goes about its strategy"]}""".split()
)
# Of the keys that say how history is kept, these say only how a run goes about it.
OF_THE_RUN = frozenset(
    ("tmp_relation_type", "views_enabled", "concurrent_batches", "target_schema", "target_database")
)
# Layout that decides which rows a run replaces, or which rows a merging engine makes one.
PARTITION_KEYS = frozenset(("partition_by", "partitioned_by", "order_by", "primary_key", "keys"))
_BY_KEY = ("append", "merge", "delete+insert")
_MATCH_ROWS = frozenset(_HARMLESS_KEYS["incremental models and snapshots"].split()) - {
    *("incremental_strategy", "strategy", "batch_size", "begin", "lookback", "hard_deletes"),
    *("merge_update_columns", "merge_exclude_columns", "snapshot_meta_column_names"),
}
_WITHOUT_COLUMNS = frozenset(
    f"""{_HARMLESS_KEYS["dbt"]} {_HARMLESS_KEYS["running and keeping"]} incremental_strategy
    on_schema_change strategy batch_size target_schema target_database labels
    {" ".join(HOOK_KEYS)}""".split()
)


def _matches(pattern: str) -> Callable[[object], bool]:
    return lambda value: re.fullmatch(pattern, str(value).strip().lower()) is not None


def _has_only_harmless_options(value: object) -> bool:
    return isinstance(value, Mapping) and all(HARMLESS_OPTION.fullmatch(str(k)) for k in value)


def _never(_: object) -> bool:
    return False


_TYPED_FILE = r"parquet|delta|iceberg|orc|avro"
_MERGES = "may merge or drop rows"
_RETYPES = "may store other values than the SELECT gives"
_HIDES = "may hide rows or values from a reader"

# For each key, which of its values are harmless, and what the others do.
_Check = tuple[Callable[[object], bool], str]
_OF_TABLES: dict[str, _Check] = {
    "engine": (
        _matches(r"(?:(?:replicated|shared)?mergetree|\w*log|memory|olap|innodb)\s*(?:\(.*\))?"),
        _MERGES,
    ),
    "table_type": (_matches("duplicate|hive|iceberg"), _MERGES),
    "table_kind": (_matches("multiset"), _MERGES),
    "ttl": (_never, "drops old rows"),
    "partition_expiration_days": (_never, "drops old rows"),
    "properties": (
        _matches(r"(?s)(?!.*(?:ttl|live_number|dynamic_partition|csv|textfile)).*"),
        _MERGES,
    ),
    "file_format": (_matches(_TYPED_FILE), _RETYPES),
    "format": (_matches(_TYPED_FILE), _RETYPES),
    "location": (_matches(r"(?!.*\.(?:csv|tsv|json)).*"), _RETYPES),
    "settings": (_has_only_harmless_options, _MERGES),
    "target_lag": (_never, "lets it hold rows that its inputs no longer give"),
    "max_staleness": (_never, "lets it hold rows that its inputs no longer give"),
}
_OF_VIEWS_TOO: dict[str, _Check] = {
    "query_settings": (_has_only_harmless_options, "may change what its SQL means"),
    **dict.fromkeys(("row_access_policy", "row_filter", "masking_policy"), (_never, _HIDES)),
}

# Where dbt refreshes a materialized view as it builds, or the warehouse keeps it current.
_CURRENT_VIEWS = (
    *("postgres", "redshift", "snowflake", "bigquery", "databricks", "trino", "duckdb"),
    *("materialize", "risingwave"),
)


def is_inert(key: str, node: Node) -> bool:
    """Whether no value of a key bears on the node's rows. Hooks are judged by their SQL."""
    of_history = key in (*HISTORY_KEYS, *PARTITION_KEYS, "event_time") and key not in OF_THE_RUN
    # Where a model is disabled, another of its name may stand in for it.
    is_decisive = key in ("contract", "enabled") or (of_history and node.keeps_history)
    return key in _HARMLESS and not is_decisive


def altering_configs(node: Node) -> dict[str, str]:
    """The keys of its config that are known to bear on its rows, each with what it may do."""
    checks = _OF_VIEWS_TOO if node.materialized == "view" else {**_OF_TABLES, **_OF_VIEWS_TOO}
    return {
        key: effect
        for key, (is_harmless, effect) in checks.items()
        if (value := node.config.get(key)) and not is_harmless(value)
    }


def unaccounted_configs(node: Node, project: Project) -> Iterator[str]:
    """Each reason why the node's config may make its table differ from its SELECT."""
    declared, altering = project.config.harmless.configs, altering_configs(node)
    if node.materialized == "materialized_view" and (how := _unlike_a_view(project)):
        yield f"with `materialized: materialized_view` it {how}"
    is_keyed = node.materialized == "table" and node.config.get("unique_key")
    if is_keyed and project.adapter == "doris" and "unique_key" not in declared:
        yield f"its config `unique_key` {_MERGES}"
    for key, value in node.config.items():
        if key in _HARMLESS or key in declared or value in (None, False, "", [], {}):
            continue
        if key in altering:
            yield f"its config `{key}` {altering[key]}"
        elif key not in (*_OF_TABLES, *_OF_VIEWS_TOO) and not _is_teams_own(key, node, project):
            yield (
                f"its config `{key}` is not known; if that leaves its rows alone, "
                "list it under `harmless` in dbt_bcp.yml"
            )
    for column in node.columns:
        if column.mask and column.mask not in declared:
            yield f"the `{column.mask}` of its column {column.name} {_HIDES}"


def _unlike_a_view(project: Project) -> str | None:
    """How a materialized view may hold other rows than its SELECT gives today."""
    if project.adapter not in _CURRENT_VIEWS:
        return "sees one insert at a time" if project.adapter == "clickhouse" else "may lag"
    if "materialized_view" in project.config.harmless.configs:
        return None
    return (
        "keeps its old SQL until a full refresh; if each edit gets one, "
        "list `materialized_view` under `harmless` in dbt_bcp.yml"
    )


def settings_that_may_name_columns(node: Node) -> list[object]:
    """The values of its config, but for the keys that are known to name no column."""
    return [value for key, value in node.config.items() if key not in _WITHOUT_COLUMNS]


def row_deciding_config(node: Node) -> dict[str, object]:
    """The keys that are not known to leave alone which rows the node's table keeps."""
    unknown = node.config.keys() - _HARMLESS
    keys = unknown | (_MATCH_ROWS if node.keeps_history else frozenset())
    replaces = node.keeps_history and node.config.get("incremental_strategy") not in _BY_KEY
    if replaces or "engine" in unknown or "table_type" in unknown:
        keys |= {*PARTITION_KEYS, "event_time"}
    return {key: value for key, value in node.config.items() if key in keys and value}


def predicates_key(node: Node) -> str:
    """Of the two names for `incremental_predicates`, the one that dbt reads."""
    return "predicates" if node.config.get("predicates") else "incremental_predicates"


def _is_teams_own(key: str, node: Node, project: Project) -> bool:
    """Whether the node's own SQL or hooks read the key, and no macro of dbt or the adapter does."""
    spellings = f"'{key}'", f'"{key}"'
    hooks = " ".join(hook.sql for hook in node.hooks)
    is_read = re.search(
        rf"""config\.(?:get|require|meta_get)\(\s*['"]{re.escape(key)}['"]""",
        f"{template_code(node, project)} {hooks}",
    )
    return bool(is_read) and not any(each in _code_of_dbt(project) for each in spellings)


@cached_on_argument
def _code_of_dbt(project: Project) -> str:
    return " ".join(m.code for m in project.macros.values() if project.is_dbts_own(m.package))
