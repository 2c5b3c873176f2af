"""A foreign key needs a primary key or a unique constraint on the columns that it refers to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from dbt_bcp.evolution.results import Impact
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import Constraint, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.yaml_sql import parent_named_by
from dbt_bcp.state_diff.broken_references import impact_on
from dbt_bcp.state_diff.changes import NodeChange
from dbt_bcp.state_diff.compare import Difference


class _Link(NamedTuple):
    child: str
    parent: str
    has_key: bool
    is_enforced: bool


def keyless_parents(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    """If the base had no such key either, a hook may add one."""
    head, earlier = difference.head.project, difference.predecessors
    had_key = {(each.child, each.parent): each.has_key for each in _links(difference.base.project)}
    for child, parent, has_key, is_enforced in _links(head):
        before = had_key.get((earlier.get(child, child), earlier.get(parent, parent)))
        if has_key or before is False:
            continue
        reason = f"its foreign key refers to columns that are no key of {head.label(parent)}"
        found = impact_on(head.nodes[child], "contract_mismatch", reason, head)
        is_sure = before and is_enforced and not head.nodes[parent].hooks
        found = replace(found, clause="foreign key", effect="breaks" if is_sure else "possible")
        is_edited = any(change.unique_id == parent for change in difference.changes)
        yield difference.edit_of(parent if is_edited else child), found


def _links(project: Project) -> Iterator[_Link]:
    for child in (node for node in project.nodes.values() if node.contract_enforced):
        for key in (each for each in child.constraints if each.type == "foreign_key"):
            parent, columns = _target(key, project)
            if parent and parent.materialized in ("table", "incremental"):
                has_key = _has_key(parent, frozenset(unquoted(c).casefold() for c in columns))
                yield _Link(child.unique_id, parent.unique_id, has_key, key.enforced)


def _target(key: Constraint, project: Project) -> tuple[Node | None, list[str]]:
    if key.to or not key.expression:
        return project.nodes.get(key.to or ""), [*key.to_columns]
    named = [*project.tables_named(parent_named_by(key.expression) or "")]
    listed = re.search(r"\(([^()]*)\)[^(){}]*$", key.expression)
    columns = [name.strip() for name in listed[1].split(",")] if listed else []
    return named[0] if len(named) == 1 else None, columns


def _has_key(parent: Node, columns: frozenset[str]) -> bool:
    """No columns mean the primary key. What a custom constraint or an index holds is not known."""
    stated = parent.constraints if parent.contract_enforced else ()
    if "unique" in str(parent.config.get("indexes")) or any(c.type == "custom" for c in stated):
        return True
    keys = [key for key in stated if key.type in ("primary_key", "unique")]
    if not columns:
        return any(key.type == "primary_key" for key in keys)
    return any({unquoted(name).casefold() for name in key.columns} == columns for key in keys)
