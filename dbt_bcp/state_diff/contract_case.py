"""An enforced contract compares the names of columns letter by letter, as the warehouse has them.

Where names match in any case but keep the one that they were given, `s as S` thus breaks it.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_bcp.evolution.results import Impact
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.broken_references import impact_on
from dbt_bcp.state_diff.changes import NodeChange
from dbt_bcp.state_diff.compare import Difference


def recased_contracts(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    base, head = difference.base, difference.head
    contracted = (node for node in head.project.nodes.values() if node.contract_enforced)
    for node in contracted if head.dialect.keeps_case_of_names else ():
        uid = node.unique_id
        old = base.project.nodes.get(difference.predecessors.get(uid, uid))
        stated, earlier = _stated(node), _stated(old) if old else {}
        if stated == earlier and difference.edited.isdisjoint({uid, *head.project.ancestors(uid)}):
            continue
        for key, name in stated.items():
            now = _spellings(head, node, key, set())
            if old and key in earlier and now == _spellings(base, old, key, set()):
                now = {earlier[key]}  # as in the base, which was built
            for spelled in sorted(now - {name})[:1]:
                reason = f"it selects {spelled}, which its contract spells {name}"
                found = impact_on(node, "contract_mismatch", reason, head.project)
                is_sure = len(now) == 1 and head.dialect.names_take_inputs_case
                change = NodeChange(
                    unique_id=uid, name=node.label, action="change", part="case", after=spelled
                )
                yield change, found if is_sure else replace(found, effect="possible")


def _stated(node: Node) -> dict[str, str]:
    names = (unquoted(column.name) for column in node.columns if node.contract_enforced)
    return {name.casefold(): name for name in names}


def _spellings(graph: Graph, node: Node, column: str, seen: set[str]) -> set[str]:
    """Those that a column, named in lower case, may have. An alias settles it."""
    if node.unique_id in seen:
        return set()
    seen.add(node.unique_id)
    if node.is_raw:
        stored = (name for name, _ in (node.catalog.columns if node.catalog else ()))
        return {name for name in stored if name.casefold() == column}
    relation, sql = graph.relation(node.unique_id), node.compiled_code or ""
    name = graph.dialect.normalize(column)
    if not relation.schema.candidates(name):
        return set()
    selects = relation.positions.selects
    items = [item for select in selects for item in select.items if item.name == name]
    if graph.dialect.names_take_inputs_case:
        items = [item for item in items if item.is_aliased]
    found = {unquoted(sql[item.start : item.end], brackets=True) for item in items}
    if not any(item.is_aliased for item in items):
        parents = (graph.project.nodes[uid] for uid in graph.project.parents(node.unique_id))
        found.update(*(_spellings(graph, parent, column, seen) for parent in parents))
    return {each for each in found if each.casefold() == column}
