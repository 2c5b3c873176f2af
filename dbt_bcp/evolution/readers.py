"""Who reads a node's table: by `ref()` or `source()`, by a hard-coded name, or as a source.

A `ref()` that only another target's branch has counts too.
"""

from __future__ import annotations

from collections.abc import Iterable

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.hard_coded import hard_coded_tables
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.other_targets import read_elsewhere
from dbt_bcp.project.project import Project, post_order


@cached_on_argument
def readers_in(project: Project) -> Readers:
    return Readers(project)


class Readers:
    """Call it with a unique_id for the direct readers. It needs no lowering of SQL."""

    def __init__(self, project: Project) -> None:
        self._project, self._tables = project, hard_coded_tables(project)
        self._by_name: dict[str, list[str]] = {}
        singular = (test for test in project.tests.values() if not test.generic)
        readers: list[Node | DataTest] = [*project.nodes.values(), *singular]
        for reader in readers:
            for uid in self._tables.named_by(reader):
                self._by_name.setdefault(uid, []).append(reader.unique_id)
        for node in project.nodes.values():
            for uid in read_elsewhere(node, project):
                self._by_name.setdefault(uid, []).append(node.unique_id)

    def __call__(self, unique_id: str) -> tuple[str, ...]:
        """The resources of every kind that may read it directly."""
        found = (*self._project.dependents(unique_id), *self._by_name.get(unique_id, ()))
        return tuple(reader for reader in dict.fromkeys(found) if reader != unique_id)

    def twins(self, unique_id: str) -> list[str]:
        """The sources and seeds that are the same table as a node."""
        node = self._project.nodes.get(unique_id)
        if node is None or node.materialized == "ephemeral":
            return []
        same = (other for other in self._tables.same_table(node) if other is not node)
        database = (node.database or "").lower()
        return [o.unique_id for o in same if o.is_raw and (o.database or "").lower() == database]

    def in_order(self, starts: Iterable[str]) -> list[str]:
        """The starts and all that lies below them, each after what it reads."""
        order = post_order(reversed([*starts]), lambda u: reversed([*self.twins(u), *self(u)]))
        return order[::-1]
