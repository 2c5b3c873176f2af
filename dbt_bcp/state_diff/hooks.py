"""The code that runs around a node's SELECT: hooks, and its materialization."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.project.hooks import HOOK_KEYS, hooks_in
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.changes import NodeChange, NodeChanges, action_of
from dbt_bcp.state_diff.code_edits import CodeEdits, folded, tokens


def compare_hooks(
    old: Node, changes: NodeChanges, is_edited: bool, edits: CodeEdits, base: Project, head: Project
) -> None:
    """Records edits to a node's own hooks, and to the macro that builds it."""
    new = changes.node
    states = (old, base), (new, head)
    for key in HOOK_KEYS:
        was, now = _statements(old, key), _statements(new, key)
        is_drift = not is_edited and key.replace("-", "_") in new.raw_code
        is_changed = was != now and not is_drift and folded(tokens(was)) != folded(tokens(now))
        if is_changed or (now and edits.names_edited_macro(now)):
            if any(stored_tables(project).alteration(node) for node, project in states):
                changes.rows("hook", was or None, now or None, is_guess=True)
            else:
                changes.add(action_of(was, now), "hook", before=was or None, after=now or None)
    kind = new.materialized
    builders = f"materialization_{kind}_{head.adapter} materialization_{kind}_default"
    if edits.names_edited_macro(f"{builders} create_{kind}_as"):
        changes.rows("materialization", is_guess=True)


def compare_writers(base: Project, head: Project, changes: Mapping[str, NodeChanges]) -> None:
    """Records the tables that a new, edited or removed hook of something else writes to."""
    hooks = [
        {hook for node in project.nodes.values() for hook in node.hooks}.union(project.run_hooks)
        for project in (base, head)
    ]
    if hooks[0] != hooks[1]:
        before, after = (stored_tables(project).written_by_others for project in (base, head))
        for uid in (before.keys() | after.keys()) & changes.keys():
            if (was := before.get(uid)) != (now := after.get(uid)):
                changes[uid].rows("hook", was, now, is_guess=True)


def edited_run_hooks(base: Project, head: Project, edits: CodeEdits) -> Iterator[NodeChange]:
    """They belong to no node, and may set or create anything that the models rely on."""
    for key in ("on-run-start", "on-run-end"):
        was, now = ("\n".join(h.sql for h in p.run_hooks if h.key == key) for p in (base, head))
        if folded(tokens(was)) != folded(tokens(now)) or edits.names_edited_macro(now):
            yield NodeChange(
                unique_id=f"operation.{head.name}.{key}",
                name=key,
                action=action_of(was, now),
                part="hook",
                before=was or None,
                after=now or None,
            )


def _statements(node: Node, key: str) -> str:
    return "\n".join(hook.sql for hook in hooks_in(node.config) if hook.key == key)
