"""Nodes that were renamed or have vanished between the base and the head."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator

from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.code_edits import tokens


def renamed_nodes(base: Project, head: Project) -> Iterator[tuple[Node, Node, bool]]:
    """Each node that went, the one that came in its place, and whether that is a guess."""
    gone = [node for uid, node in base.nodes.items() if uid not in head.nodes]
    added = [node for uid, node in head.nodes.items() if uid not in base.nodes]
    for is_guess, key_of in _MATCH_KEYS:
        old, new = _grouped(gone, base, key_of), _grouped(added, head, key_of)
        for key in old:
            if len(old[key]) == 1 == len(new.get(key, ())):
                gone.remove(old[key][0])
                added.remove(new[key][0])
                yield old[key][0], new[key][0], is_guess


def vanished_sources(base: Project, head: Project) -> tuple[list[Node], bool]:
    """The sources that only the base's catalog lists, and whether the head's looks complete."""
    listed = [
        head.nodes[uid]
        for uid, n in base.nodes.items()
        if n.source_name and n.catalog and uid in head.nodes
    ]
    missing = [node for node in listed if node.catalog is None] if head.catalog_path else []
    return missing, 2 * len(missing) <= len(listed)


_MatchKey = Callable[[Node, Project], Hashable]


def _grouped(nodes: list[Node], project: Project, key_of: _MatchKey) -> dict[Hashable, list[Node]]:
    found: dict[Hashable, list[Node]] = {}
    for node in nodes:
        if key := key_of(node, project):
            found.setdefault((node.resource_type, key), []).append(node)
    return found


def _columns(node: Node) -> frozenset[str]:
    if node.catalog:
        return frozenset(name.casefold() for name, _ in node.catalog.columns)
    return frozenset(column.name.casefold() for column in node.columns)


# What a node keeps when it is renamed, the surest first, and whether a match on it is a guess.
_MATCH_KEYS: tuple[tuple[bool, _MatchKey], ...] = (
    (False, lambda node, _: node.source_name and node.relation_name),
    (False, lambda node, _: tokens(node.raw_code) or (node.is_raw and node.checksum)),
    (False, lambda node, _: not node.source_name and node.version in (None, "1") and node.name),
    (True, lambda node, project: frozenset(project.children(node.unique_id))),
    (True, lambda node, _: len(_columns(node)) > 1 and _columns(node)),
)
