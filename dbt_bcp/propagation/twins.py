"""Sources and seeds that are one table, as when a source declares what a seed loads."""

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
def _twins(project: Project) -> Mapping[str, tuple[str, ...]]:
    dialect, tables = dialect_named(project.dialect), defaultdict(list)
    for uid in sorted(project.nodes):  # "seed." sorts before "source."
        if project.nodes[uid].is_raw and (name := project.nodes[uid].relation_name):
            is_bare = all(map(str.isidentifier, name.split(".")))
            tables[dialect.normalize(name) if is_bare else name].append(uid)
    return {uid: tuple(nodes) for nodes in tables.values() for uid in nodes}
