"""The settings and names that `dbt compile` takes, and that the adapter refuses in a build."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.hazards import Hazard

_LONGEST_NAMES = {"postgres": 63, "redshift": 127}
_INDEX_METHODS = ("btree", "hash", "gist", "spgist", "gin", "brin")  # an extension may add more


def refused_settings(old: Node | None, new: Node, adapter: str) -> Iterator[Hazard]:
    """Those that the base did not have."""
    known = {hazard.reason for hazard in _refused(old, adapter)} if old else ()
    return (hazard for hazard in _refused(new, adapter) if hazard.reason not in known)


def _refused(node: Node, adapter: str) -> Iterator[Hazard]:
    if node.source_name or node.materialized == "ephemeral":
        return
    if (most := _LONGEST_NAMES.get(adapter)) and len(node.identifier) > most:
        yield Hazard(node, "invalid_sql", f"its table's name has over {most} characters", True)
    strategy = (
        node.config.get("incremental_strategy") if node.materialized == "incremental" else None
    )
    if (adapter, strategy) == ("postgres", "insert_overwrite"):
        reason = f"dbt-{adapter} has no strategy {strategy}"
        yield Hazard(node, "invalid_sql", reason, True, "incremental_strategy")
    indexes = node.config.get("indexes") if adapter == "postgres" else None
    if not indexes or node.materialized == "view":
        return
    for index in indexes if isinstance(indexes, (list, tuple)) else [None]:
        if not (isinstance(index, Mapping) and isinstance(index.get("columns"), (list, tuple))):
            reason = "`indexes` must be a list in which each index has a list of `columns`"
            yield Hazard(node, "invalid_sql", reason, node.materialized == "table", "indexes")
        elif (method := str(index.get("type") or "btree")).lower() not in _INDEX_METHODS:
            reason = f"{method} is no built-in type of index"
            yield Hazard(node, "invalid_sql", reason, clause="indexes")
