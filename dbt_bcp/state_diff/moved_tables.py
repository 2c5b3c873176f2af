"""A node's table gets another name in the warehouse, which `ref()` follows and little else does."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from dbt_bcp.evolution.results import Impact
from dbt_bcp.evolution.rewriting.placement import in_code
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.project.jinja.cuts import CTE_PREFIX
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.state_diff.broken_references import impact_on
from dbt_bcp.state_diff.changes import NodeChange
from dbt_bcp.state_diff.compare import Difference

_MOVES = ("model", "snapshot", "seed", "source", "config", "materialization", "location")


def lost_qualifiers(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    """`select stg.id from {{ ref('stg') }}` works only while the table is called `stg`."""
    base, head = difference.base, difference.head
    for old, new, change in _moved(difference):
        name = head.dialect.normalize(_name_in_sql(old))
        qualifier = re.compile(rf"(?i)(?<![\w$.]){re.escape(name)}[\"`]?\s*\.")
        for uid in head.project.dependents(new.unique_id):
            reader, was = head.project.by_id[uid], difference.predecessors.get(uid, uid)
            if not isinstance(reader, (Node, DataTest)) or was not in base.project.by_id:
                continue
            if in_code(qualifier, reader.compiled_code or "") and (
                _unbound(head.relation(uid), name) > _unbound(base.relation(was), name)
            ):
                reason = f"it still names the table {name}, which is now {_name_in_sql(new)}"
                yield change, impact_on(reader, "missing_table", reason, head.project)


def lost_histories(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    """dbt renames no table: it builds the new one from what the inputs hold today."""
    for old, new, change in _moved(difference, or_elsewhere=True):
        if old.keeps_history and new.keeps_history:
            reason = f"its history stays behind in the table {old.identifier}"
            found = impact_on(new, "stale_table", reason, difference.head.project)
            yield change, replace(found, effect="changes", clause="history")


def _moved(
    difference: Difference, or_elsewhere: bool = False
) -> Iterator[tuple[Node, Node, NodeChange]]:
    """Each with the change that shows it. Without one, it is the target that names the table."""
    before, after = difference.base.project.nodes, difference.head.project.nodes
    shown = (c for c in difference.changes if c.part in _MOVES and c.unique_id in after)
    for uid, change in {change.unique_id: change for change in shown}.items():
        old = before.get(difference.predecessors.get(uid, uid))
        if old is None:
            continue
        is_elsewhere = change.part == "location" and old.relation_name != after[uid].relation_name
        is_renamed = _name_in_sql(old).lower() != _name_in_sql(after[uid]).lower()
        if is_renamed or (or_elsewhere and is_elsewhere):
            yield old, after[uid], change


def _name_in_sql(node: Node) -> str:
    return (CTE_PREFIX if node.materialized == "ephemeral" else "") + node.identifier


def _unbound(relation: Relation, table: str) -> int:
    """How often a table's name is taken for a column's, or qualifies one that is missing."""
    uses = relation.uses
    return sum(u.name == table or (u.qualifier == table and not u.columns) for u in uses)
