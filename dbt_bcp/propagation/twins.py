"""Nodes that are one table, as when a source declares what a seed loads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.project.project import Project


def same_table(unique_id: str, project: Project) -> tuple[str, ...]:
    """The nodes that are its table, itself included. A seed comes first, since it loads it."""
    return _twins(project).get(unique_id, (unique_id,))


@cached_on_argument
def built_by(project: Project) -> Mapping[str, str]:
    """For each source that names the table of a model or a snapshot, that node."""
    nodes = project.nodes
    return {
        source: builder
        for table in _tables(project)
        for builder in table
        if not nodes[builder].is_raw and nodes[builder].materialized != "ephemeral"
        for source in table
        if nodes[source].is_raw
    }


@cached_on_argument
def _twins(project: Project) -> Mapping[str, tuple[str, ...]]:
    raw = (tuple(uid for uid in table if project.nodes[uid].is_raw) for table in _tables(project))
    return {uid: nodes for nodes in raw for uid in nodes}


@cached_on_argument
def _tables(project: Project) -> list[list[str]]:
    dialect, tables = dialect_named(project.dialect), defaultdict(list)
    for uid in sorted(project.nodes):  # "seed." sorts before "source."
        if name := project.nodes[uid].relation_name:
            is_bare = all(map(str.isidentifier, name.split(".")))
            tables[dialect.normalize(name) if is_bare else name].append(uid)
    return [*tables.values()]
