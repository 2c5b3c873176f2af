"""The project's macros that take the place of those with which dbt stores rows."""

from __future__ import annotations

import re

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro, adapter_lineage

_OF_ANY_STRATEGY = (
    r"get_incremental_(?:default_sql|strategy)|dbt_spark_get_incremental_sql|get_build_sql"
    r"|\w*validate_get_incremental_strategy|bq_generate_incremental_build_sql"
)
_OF_STRATEGY = {
    "append": r"get_incremental_append_sql|get_insert_into_sql|insert_into(?:_sql_impl)?"
    r"|(?:batch_)?incremental_insert",
    "merge": r"get_incremental_merge_sql|get_merge_(?:sql|update_columns|update_set|insert)"
    r"|get_merge_unique_key_match|equals|merge_join_clause|merge_clause_defaults"
    r"|(?:batch_)?iceberg_merge|get_update_statement|bq_generate_incremental_merge_build_sql",
    "delete+insert": r"get_(?:incremental_)?delete_insert(?:_merge)?_sql|delete_insert_\w*sql\w*"
    r"|incremental_(?:legacy|delete_insert)",
    "insert_overwrite": r"\w*insert_overwrite(?:_\w*sql)?|bq_copy_partitions"
    r"|get_insert_replace_on_sql|delete_overlapping_partitions|(?:batch_)?incremental_insert",
    "microbatch": r"\w+_microbatch_(?:build_)?sql|get_replace_where_sql",
    "snapshot": r"snapshot_(?:(?:timestamp|check)_strategy|staging_table\w*|hash_arguments"
    r"|check_all_get_existing_columns|check_column_exists|get_time)|(?:\w+_)?snapshot_merge_sql"
    r"|(?:spark_)?build_snapshot_(?:staging_)?table|post_snapshot|strategy_dispatch|equals"
    r"|get_snapshot_table_column_names|get_dbt_valid_to_current"
    r"|unique_key_(?:fields|join_on|is_null|is_not_null)",
}
# An incremental model may put its batch into a table or a view.
_CREATES = {"incremental": "(?:table|view)", "snapshot": "table"}


def replaced_materialization(node: Node, project: Project) -> str | None:
    """The project's macro that builds this node, and not as dbt's own would, if there is one."""
    kind = re.escape(str(node.materialized))
    if own := _replacements(f"materialization_{kind}_(?:{project.adapter}|default)", project):
        return own[0].name
    created = _CREATES.get(kind, kind)
    macros = _replacements(f"create_{created}_as|get_create_{created}_as_sql", project)
    if not macros:
        return None
    from dbt_bcp.graph.storage.macro_output import only_creates  # it loads Jinja, which is slow

    return next((macro.name for macro in macros if not only_creates(macro, node, project)), None)


def replaced_strategy(strategy: str, node: Node, project: Project) -> str | None:
    """The project's macro under which a strategy, or `snapshot`, may store other rows."""
    shared = () if strategy == "snapshot" else (_OF_ANY_STRATEGY,)
    macros = _replacements("|".join((_OF_STRATEGY[strategy], *shared)), project)
    if not macros:
        return None
    from dbt_bcp.graph.storage.macro_output import stores_as_dbt_does

    return next((m.name for m in macros if not stores_as_dbt_does(m, node, project)), None)


def may_store_rows(name: str) -> bool:
    """Whether dbt or an adapter may call a macro of this name when it builds a table."""
    creates = r"materialization_\w+|(?:get_)?create_\w+_as(?:_sql)?"
    return bool(re.fullmatch("|".join((creates, _OF_ANY_STRATEGY, *_OF_STRATEGY.values())), name))


def _replacements(names: str, project: Project) -> list[Macro]:
    """Those whose name, without an adapter's prefix, matches a pattern."""
    found = _found(project)
    if names not in found:
        prefix = "|".join((*adapter_lineage(project.adapter), "default"))
        pattern = re.compile(f"(?:(?:{prefix})__)?(?!\\w*__)(?:{names})")
        found[names] = [macro for macro in _candidates(project) if pattern.fullmatch(macro.name)]
    return found[names]


@cached_on_argument
def _found(_: Project) -> dict[str, list[Macro]]:
    return {}


def _candidates(project: Project) -> list[Macro]:
    """The project's own macros, and those of packages that `dispatch:` has dbt's macros call."""
    macros = project.macros.values()
    called = {uid for macro in macros if project.is_dbts_own(macro.package) for uid in macro.macros}
    return [
        macro
        for macro in macros
        if (macro.package == project.name or macro.unique_id in called)
        and not project.is_dbts_own(macro.package)
        and macro.name not in project.config.harmless.calls
    ]
