"""What is the very same in both states, and so has to be worked out for only one."""

from __future__ import annotations

from collections.abc import Set
from functools import partial
from operator import attrgetter

from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.graph.table_names import hard_coded_reads
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

_SETTINGS = attrgetter(
    "name", "adapter", "dialect", "dbt_version", "config", "vars", "macros", "run_hooks"
)

_TABLE = attrgetter("name", "database", "schema", "identifier", "relation_name", "materialized")


def same_nodes(base: Project, head: Project) -> set[str]:
    """Those that are equal in every field. There are none if a macro or a var differs."""
    if _SETTINGS(base) != _SETTINGS(head):
        return set()
    return {uid for uid, node in head.nodes.items() if base.nodes.get(uid) == node}


def unaffected(base: Project, head: Project) -> Set[str]:
    """The nodes that are the same and have the same tests, as do all that they read."""
    if stored_tables(base).written_by_others != stored_tables(head).written_by_others:
        return set()
    differing = (base.nodes.keys() | head.nodes.keys()) - same_nodes(base, head)
    for uid in base.tests.keys() | head.tests.keys():
        if base.tests.get(uid) != head.tests.get(uid):
            differing.update(base.parents(uid), head.parents(uid))
    if not all(_is_found_alike(base.nodes.get(uid), head.nodes.get(uid)) for uid in differing):
        differing.update(readers_in(base).in_order(sorted(differing)))  # or the head has them all
    return head.nodes.keys() - readers_in(head).in_order(sorted(differing))


def lend_schemas(head: Graph, base: Graph, same: Set[str]) -> None:
    """Spares the base the lowering of each model that has the same SQL over the same columns."""
    base.known_schemas |= {uid: partial(_lent_schema, uid, same, head, base) for uid in same}


def _is_found_alike(old: Node | None, new: Node | None) -> bool:
    """Whether it is the same table in both states, and so has the same readers and twins."""
    return old is not None and new is not None and _TABLE(old) == _TABLE(new)


def _lent_schema(uid: str, same: Set[str], head: Graph, base: Graph) -> Schema | None:
    """The base then also gets the hard-coded names that lowering would have shown to the cache."""
    node, projects = head.project.nodes[uid], (base.project, head.project)
    inputs = {*base.project.parents(uid), *head.project.parents(uid), *node.injected_ctes}
    may_add = {stored_tables(project).may_add_columns(node) for project in projects}
    if not inputs <= same or len(may_add) > 1:
        return None

    def is_alike(read: Relation) -> bool:
        if read.kind == "external":  # a node of that name may be this table in one state
            name = read.name.rpartition(".")[2]
            return all(other == node for each in projects for other in each.tables_named(name))
        if read.is_node:
            return read.id in node.depends_on and base.relation(read.id).schema == read.schema
        return True

    relation = head.relation(uid)
    if relation.opaque or not all(map(is_alike, relation.scanned)):  # it may scan less than it read
        return None
    if any(read.kind == "external" for read in relation.scanned):
        hard_coded_reads(base.project).update(hard_coded_reads(head.project))
    return relation.schema
