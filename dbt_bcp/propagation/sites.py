"""Which nodes a generated test may be put on, and which it may read."""

from __future__ import annotations

from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.errors import BcpError
from dbt_bcp.graph.dialects import Dialect, dialect_named
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.other_targets import enabled_by
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.huge_tables import HugeTables
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.stored_models import beside_a_model
from dbt_bcp.propagation.twins import built_by

_UNSTORED = ("view", "ephemeral")


class TestSites:
    """Applies the options and the config to a node: opt-outs, row windows and size ceilings."""

    def __init__(self, project: Project, options: Options, *, reads_sources: bool = True) -> None:
        self._project, self.options, self._reads_sources = project, options, reads_sources
        self.huge_tables = HugeTables(project)
        self._costly: dict[str, Reason | None] = {}
        self._untestable: dict[str, Reason | None] = {}

    def why_not_testable(self, unique_id: str) -> Reason | None:
        """Why no test goes on this node, if so."""
        if unique_id not in self._untestable:
            self._untestable[unique_id] = self._why_not_testable(self._project.nodes[unique_id])
        return self._untestable[unique_id]

    def why_not_readable(self, unique_id: str) -> Reason | None:
        """Why no EXISTS may read this node. A match outside its window would be a false alarm."""
        node = self._project.nodes[unique_id]
        if node.resource_type == "source" and not self._reads_sources:
            return beside_a_model(node.label)
        return self.why_not_testable(unique_id) or self._too_costly(unique_id)

    def window(self, unique_id: str) -> str | None:
        """The `where` that limits the tests on this node to some of its rows."""
        where = self._project.settings(unique_id).where
        if where and "{" not in where and not _parses(where, dialect_named(self._project.dialect)):
            raise BcpError(
                f"The window of {self._project.nodes[unique_id].label} is not a SQL condition: "
                f"{where!r}. Correct its `where` in dbt_bcp.yml, or its `dbt_bcp_where` in meta."
            )
        return where

    def crosses_history(self, unique_id: str) -> bool:
        return self.options.strict or self._project.settings(unique_id).cross_history

    def is_staging(self, unique_id: str) -> bool:
        """Whether it only restates one source or seed, so that testing either finds the same.

        A table may be a mart, so it counts only by dbt's naming convention.
        """
        nodes = self._project.nodes
        chain = [nodes[unique_id]]
        while not chain[-1].is_raw:
            parents = self._project.parents(chain[-1].unique_id)
            if len(parents) != 1 or chain[-1].materialized not in (*_UNSTORED, "table"):
                return False
            chain.append(nodes[parents[0]])
        *models, _ = chain
        is_named_so = chain[0].name.partition("_")[0] == "stg" or "staging" in chain[0].fqn[:-1]
        return bool(models) and (is_named_so or all(m.materialized in _UNSTORED for m in models))

    def is_small(self, node: Node) -> bool:
        """Whether it is under every size ceiling, so that its size decides nothing."""
        return not (self._over_ceiling(node) or self.huge_tables.why_huge(node.unique_id))

    def _why_not_testable(self, node: Node) -> Reason | None:
        settings = self._project.settings(node.unique_id)
        if settings.ignore:
            return Reason("opted_out", f"{node.label} has opted out")
        if words := stored_tables(self._project).written_by_others.get(node.unique_id):
            return Reason("hook", words)
        if builder := built_by(self._project).get(node.unique_id):
            words = f"{node.label} is the table of {self._project.label(builder)}"
            return Reason("not_rebuilt_yet", f"{words}, which dbt may build after a test there")
        if cause := enabled_by(node, self._project):
            return Reason("varies_by_run", f"whether dbt has {node.label} depends on {cause}")
        if node.is_raw and self.options.stop_at == "staging":
            return Reason("stop_at", "stopping at staging leaves the sources alone")
        if settings.where and not self._over_ceiling(node):
            return None
        return self._too_costly(node.unique_id)

    def _too_costly(self, unique_id: str) -> Reason | None:
        """A view is as costly as the tables under it."""
        if unique_id not in self._costly:
            node = self._project.nodes[unique_id]
            reason = self._over_ceiling(node)
            if reason is None and self._project.settings(unique_id).where:
                reason = Reason("row_window", f"it would read {node.label} beyond its window")
            if reason is None and node.materialized in _UNSTORED:
                above = map(self._too_costly, self._project.parents(unique_id))
                reason = next(filter(None, above), None)
            self._costly[unique_id] = reason
        return self._costly[unique_id]

    def _over_ceiling(self, node: Node) -> Reason | None:
        if node.catalog is None:
            return None
        settings = self._project.settings(node.unique_id)
        sizes = ((node.catalog.rows, settings.max_rows), (node.catalog.bytes, settings.max_bytes))
        is_over = any(size is not None and most is not None and size > most for size, most in sizes)
        return Reason("size_ceiling", f"{node.label} is over its size ceiling") if is_over else None


@lru_cache
def _parses(condition: str, dialect: Dialect) -> bool:
    try:
        sqlglot.parse_one(condition, read=dialect.sqlglot, into=exp.Condition)
    except SqlglotError:
        return False
    return True
