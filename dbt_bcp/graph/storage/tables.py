"""What may be said of a node's table, given what is known of its SELECT."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.storage.by_target import varying_storage
from dbt_bcp.graph.storage.configs import unaccounted_configs
from dbt_bcp.graph.storage.hooks import Hooks
from dbt_bcp.graph.storage.replaced_macros import replaced_materialization
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project


class Alteration(NamedTuple):
    """Something besides its SELECT that may decide a table's rows."""

    code: Literal["hook", "table_config"]
    words: str


@cached_on_argument
def stored_tables(project: Project) -> StoredTables:
    return StoredTables(project)


class StoredTables:
    """Reads each node's config, hooks and contract once, when they are first asked about."""

    def __init__(self, project: Project) -> None:
        self._project, self._dialect = project, dialect_named(project.dialect)
        self._hooks = Hooks(project, self._dialect)
        self._alterations: dict[str, Alteration | None] = {}

    def alteration(self, node: Node) -> Alteration | None:
        """Why a model's or a snapshot's table may not hold just the rows of its SELECT."""
        if node.unique_id not in self._alterations:
            self._alterations[node.unique_id] = self._alteration(node)
        return self._alterations[node.unique_id]

    @property
    def written_by_others(self) -> Mapping[str, str]:
        """The nodes whose rows may change between their tests and their readers, each with why."""
        return self._hooks.of_others

    def is_changed_by_own_hooks(self, node: Node) -> bool:
        return self._hooks.own(node) is not None

    def may_add_columns(self, node: Node) -> bool:
        """Whether something other than its SELECT may give its table a column."""
        if node.materialized == "ephemeral":
            return False
        is_custom = node.has_custom_materialization or replaced_materialization(node, self._project)
        return bool(is_custom) or self._hooks.adds_columns(node)

    def _alteration(self, node: Node) -> Alteration | None:
        if words := varying_storage(node, self._project):
            return Alteration("table_config", words)
        if node.materialized == "ephemeral":
            return None
        if words := self._hooks.own(node) or self._hooks.of_others.get(node.unique_id):
            return Alteration("hook", words)
        if macro := replaced_materialization(node, self._project):
            return Alteration("table_config", f"the project's own macro {macro} builds it")
        words = next(unaccounted_configs(node, self._project), None)
        return Alteration("table_config", words) if words else None
