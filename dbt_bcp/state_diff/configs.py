"""Settings that decide a model's rows, or where they are kept.

A manifest's config is rendered, so it also differs where a setting depends on the target.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from dbt_bcp.graph.storage.configs import altering_configs
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.changes import ColumnListChange, NodeChanges, action_of
from dbt_bcp.state_diff.code_edits import folded, tokens

_ROW_CONFIGS = (
    *("unique_key", "incremental_strategy", "incremental_predicates", "event_time"),
    *("strategy", "check_cols", "updated_at", "hard_deletes", "invalidate_hard_deletes"),
)


def compare_configs(
    old: Node, changes: NodeChanges, moves: ColumnListChange, is_edited: bool
) -> None:
    """Records changes to incremental and snapshot settings, to the location, and to hooks."""
    new = changes.node
    kinds = f"materialized: {old.materialized}", f"materialized: {new.materialized}"
    if old.keeps_history != new.keeps_history:
        changes.rows("config", *kinds)
    elif new.keeps_history:
        renamed = {name.casefold(): to.casefold() for name, to in moves.renamed.items()}
        for key in _ROW_CONFIGS:
            before, after = _setting(old, key), _setting(new, key)
            if [renamed.get(word, word) for word in before] != after:
                changes.rows("config", _spelled(key, before), _spelled(key, after))
    for key in sorted({*altering_configs(old), *altering_configs(new)}):
        before, after = _setting(old, key), _setting(new, key)
        if before != after and (is_edited or key not in new.raw_code):
            changes.rows("config", _spelled(key, before), _spelled(key, after))
    if new.materialized == "ephemeral" != old.materialized:
        changes.add("change", "location", before=kinds[0], after=kinds[1])
    elif old.materialized != "ephemeral" and (is_edited or old.path != new.path):
        for key in ("database", "schema"):
            before, after = _setting(old, key), _setting(new, key)
            if before != after and (old.path != new.path or _is_restated(old, new, key)):
                was, now = _spelled(key, before), _spelled(key, after)
                changes.add("change", "location", before=was, after=now)
    for key in ("pre-hook", "post-hook", "sql_header"):
        was, now = _statements(old, key), _statements(new, key)
        is_drift = not is_edited and key.replace("-", "_") in new.raw_code
        if was != now and not is_drift and folded(tokens(was)) != folded(tokens(now)):
            changes.add(action_of(was, now), "hook", before=was or None, after=now or None)


def _is_restated(old: Node, new: Node, key: str) -> bool:
    """Whether the edit touched a line of its file that names the setting."""
    was, now = (
        [tokens(line) for line in node.raw_code.splitlines() if key in line] for node in (old, new)
    )
    return was != now


def _values(node: Node, key: str) -> Iterable[object]:
    value = node.config.get(key) or []
    return value if isinstance(value, (list, tuple)) else [value]


def _setting(node: Node, key: str) -> list[str]:
    return [str(item).casefold() for item in _values(node, key)]


def _spelled(key: str, values: list[str]) -> str | None:
    return f"{key}: {', '.join(values)}" if values else None


def _statements(node: Node, key: str) -> str:
    hooks = _values(node, key)
    return "\n".join(str(hook.get("sql") if isinstance(hook, Mapping) else hook) for hook in hooks)
