"""Which node of the head each node of the base has become."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator

from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.code_edits import tokens


def renamed_nodes(base: Project, head: Project) -> Iterator[tuple[Node, Node, bool]]:
    """Each node that went, the one that came in its place, and whether that is a guess."""
    gone = [node for uid, node in base.nodes.items() if uid not in head.nodes]
    come = [node for uid, node in head.nodes.items() if uid not in base.nodes]
    for is_guess, sign in _SIGNS:
        old, new = _by_sign(gone, base, sign), _by_sign(come, head, sign)
        for key in old:
            if len(old[key]) == 1 == len(new.get(key, ())):
                gone.remove(old[key][0])
                come.remove(new[key][0])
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


_Sign = Callable[[Node, Project], Hashable]


def _by_sign(nodes: list[Node], project: Project, sign: _Sign) -> dict[Hashable, list[Node]]:
    found: dict[Hashable, list[Node]] = {}
    for node in nodes:
        if key := sign(node, project):
            found.setdefault((node.resource_type, key), []).append(node)
    return found


def _columns(node: Node) -> frozenset[str]:
    names = (
        (name for name, _ in node.catalog.columns)
        if node.catalog
        else (c.name for c in node.columns)
    )
    return frozenset(name.casefold() for name in names)


_SIGNS: tuple[tuple[bool, _Sign], ...] = (
    (False, lambda node, _: node.source_name and node.relation_name),
    (False, lambda node, _: tokens(node.raw_code) or (node.is_raw and node.checksum)),
    (False, lambda node, _: not node.source_name and node.version in (None, "1") and node.name),
    (True, lambda node, project: frozenset(project.children(node.unique_id))),
    (True, lambda node, _: len(_columns(node)) > 1 and _columns(node)),
)
