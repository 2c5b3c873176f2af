"""The graph as any target's first build makes it, whichever branches of its Jinja were compiled.

A table keeps the columns and types of its full run, so that is what its readers see.
"""

from __future__ import annotations

from dataclasses import replace

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.looked_up import looked_up
from dbt_bcp.graph.lowering.context import LoweringContext
from dbt_bcp.graph.optional_filters import with_optional_filters
from dbt_bcp.graph.schema import Schema, UnknownColumns
from dbt_bcp.project.jinja.provenance import Provenance
from dbt_bcp.project.jinja.taint import INTROSPECTION, labels, macros_for
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project


@cached_on_argument
def full_runs(graph: Graph) -> Graph:
    """Its places in the SQL are not those of the compiled code, so no edit may use them."""
    return _FullRuns(graph.project) if type(graph) is Graph and _branches(graph.project) else graph


@cached_on_argument
def _branches(project: Project) -> bool:
    resources: list[Node | DataTest] = [*project.nodes.values(), *project.tests.values()]
    return any(_may_branch(each, project) for each in resources)


def _may_branch(resource: Node | DataTest, project: Project) -> bool:
    if isinstance(resource, Node) and resource.materialized == "incremental":
        return True
    if isinstance(resource, DataTest) and resource.is_generated:
        return False
    skimmed = macros_for(resource, project).skim(resource.raw_code, resource.macros)
    return bool(labels(skimmed, "environment")) or INTROSPECTION in skimmed


class _FullRuns(Graph):
    def context(self, unique_id: str, sql: str, origin: Provenance) -> LoweringContext:
        context = super().context(unique_id, sql, origin)
        if not origin.introspects:
            return context
        return replace(context, distrusted=looked_up(self._resource(unique_id), self.project))

    def _lowered(self, unique_id: str) -> Relation:
        relation = super()._lowered(unique_id)
        if not looked_up(self._resource(unique_id), self.project).may_gain_columns:
            return relation
        unlisted = UnknownColumns(unique_id, unique_id)
        return replace(relation, schema=Schema((*relation.schema.entries, unlisted)))

    def _query(self, resource: Node | DataTest) -> Relation:
        found = with_optional_filters(resource, self.project)
        if isinstance(found, str):
            return super()._query(resource)
        context = self.context(resource.unique_id, found.full.sql, found.full.provenance)
        return self.lowered(resource, context)
