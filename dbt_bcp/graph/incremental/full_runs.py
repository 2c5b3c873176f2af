"""The graph as a first build makes it, whichever branch of `is_incremental()` was compiled.

A table keeps the columns and types of its full run, so that is what its readers see.
"""

from __future__ import annotations

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.jinja.branches import branches
from dbt_bcp.project.nodes import DataTest, Node


@cached_on_argument
def full_runs(graph: Graph) -> Graph:
    """Its places in the SQL are not those of the compiled code, so no edit may use them."""
    has_branches = any(node.materialized == "incremental" for node in graph.project.nodes.values())
    return _FullRuns(graph.project) if has_branches and type(graph) is Graph else graph


class _FullRuns(Graph):
    def _query(self, resource: Node | DataTest) -> Relation:
        if isinstance(resource, Node) and resource.materialized == "incremental":
            found = branches(resource, self.project)
            if not isinstance(found, str):
                context = self.context(resource.unique_id, found.full.sql, found.full.provenance)
                return self.lowered(resource, context)
        return super()._query(resource)
