"""Settings that make dbt compare a table that it keeps with the columns that it now wants."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.storage.snapshot_config import meta_columns
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.hazards import Hazard

_KEEP_IN_STEP = ("fail", "sync_all_columns")
_IF_OUT_OF_STEP = {
    "fail": "the next run fails",
    "append_new_columns": "the next run adds the missing ones",
    "sync_all_columns": "the next run adds and drops columns",
}


def hazards_of_a_kept_table(old: Node, new: Node, base: Graph) -> Iterator[Hazard]:
    """Each has the setting that causes it as its `clause`."""
    if old.materialized == new.materialized == "incremental":
        yield from _of_schema_changes(old, new, base)
    elif old.materialized == new.materialized == "snapshot":
        yield from _of_meta_columns(old, new, base)


def _of_schema_changes(old: Node, new: Node, base: Graph) -> Iterator[Hazard]:
    """Under `ignore`, a table may long have had other columns than its SELECT."""
    was, now = (node.config.get("on_schema_change") or "ignore" for node in (old, new))
    if was == now or was in _KEEP_IN_STEP or now not in _IF_OUT_OF_STEP:
        return
    schema, stored = base.relation(old.unique_id).schema, _stored(old, base)
    selected = {field.name for field in schema.fields}
    if schema.is_open or stored != selected:
        reason = f"if its table has other columns than its SELECT, {_IF_OUT_OF_STEP[now]}"
        yield Hazard(new, "stale_table", reason, clause="on_schema_change")


def _of_meta_columns(old: Node, new: Node, base: Graph) -> Iterator[Hazard]:
    """dbt neither adds nor renames its own columns. Without a catalog, a person may have."""
    was, now = (meta_columns(node, base.dialect) for node in (old, new))
    stored = _stored(old, base)
    for default, name in now.items():
        if name not in (*was.values(), *stored):
            key = "snapshot_meta_column_names" if default in was else "hard_deletes"
            reason = f"the next snapshot fails until its table is given the column {name}"
            yield Hazard(new, "stale_table", reason, bool(stored), key)


def _stored(node: Node, graph: Graph) -> set[str]:
    return {field.name for field in graph.stored_schema(node).fields}
