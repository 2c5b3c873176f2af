"""A table's new name, where it or a reader has that as a value, as `union_relations` does."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot.errors import SqlglotError

from dbt_bcp.evolution.events import RenameTable
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.target_literals import target_literals
from dbt_bcp.project.jinja.relation_names import has_name
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.changes import NodeChange, NodeChanges
from dbt_bcp.state_diff.compare import Difference
from dbt_bcp.state_diff.drift import prints_a_new_name


def renamed_values(difference: Difference) -> Iterator[NodeChange]:
    """A change, in doubt, to the rows of each such reader."""
    base, head = difference.base, difference.head

    def in_base(uid: str) -> Node | None:
        return base.project.nodes.get(difference.predecessors.get(uid, uid))

    for uid, node in head.project.nodes.items():
        if (was := in_base(uid)) and prints_a_new_name(was, node, head.project):
            changes = NodeChanges(node, head.dialect)
            changes.rows("input name", was.identifier, node.identifier, is_guess=True)
            yield from changes.found
    for change in difference.changes:
        is_moved = isinstance(change.event, RenameTable) or change.part == "location"
        old, new = in_base(change.unique_id), head.project.nodes.get(change.unique_id)
        if not (is_moved and old and new) or old.relation_name == new.relation_name:
            continue
        for uid in head.project.children(new.unique_id):
            if (reader := in_base(uid)) and _prints_name(reader, old, base):
                changes = NodeChanges(head.project.nodes[uid], head.dialect)
                changes.rows("input name", old.relation_name, new.relation_name, is_guess=True)
                yield from changes.found


def _prints_name(reader: Node, parent: Node, graph: Graph) -> bool:
    sql = reader.compiled_code or ""
    try:
        spans = [*target_literals(graph.dialect.sqlglot.tokenize(sql), reader, graph.project)]
    except SqlglotError:
        return False
    return any(has_name(sql[s.start : s.end].lower(), parent.identifier.lower()) for s in spans)
