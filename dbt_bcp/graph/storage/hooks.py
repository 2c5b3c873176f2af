"""Which hooks may change the rows of which nodes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.storage.statements import Write, writes
from dbt_bcp.project.hooks import THIS, UNKNOWN, Hook
from dbt_bcp.project.jinja.varying_config import possible_hooks
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.other_targets import only_elsewhere
from dbt_bcp.project.project import Project


class Hooks:
    """A hook of a node counts against that node unless it is understood to leave it alone.

    It counts against another node only where it names that node's table.
    """

    def __init__(self, project: Project, dialect: Dialect) -> None:
        self._project, self._dialect = project, dialect
        self._writes: dict[tuple[str, str | None], tuple[Write, ...]] = {}

    def own(self, node: Node) -> str | None:
        """Why its hooks or its `sql_header` may make its table differ from its SELECT."""
        for hook in self._hooks(node):
            for write in (each for each in self._writes_of(hook, node) if not each.is_backup):
                if not write.is_understood or any(_may_be(t, node) for t in write.tables):
                    return f"its {hook.key} may change its rows: {_excerpt(hook)}"
        return None

    def adds_columns(self, node: Node) -> bool:
        """Whether one of its hooks has `alter table ... add`."""
        found = (write for hook in self._hooks(node) for write in self._writes_of(hook, node))
        altering = (write for write in found if {"alter", "add"} <= set(write.words))
        return any(_may_be(table, node) for write in altering for table in write.tables)

    @cached_property
    def of_others(self) -> dict[str, str]:
        """For each node that another's hook or an on-run hook writes to, which hook that is."""
        project, found = self._project, dict[str, str]()
        others = (each for each in only_elsewhere(project).values() if isinstance(each, Node))
        owners = [*project.nodes.values(), *others]
        owned = [(node, hook) for node in owners for hook in self._hooks(node)]
        for owner, hook in (*((None, hook) for hook in project.run_hooks), *owned):
            whose = f"the {hook.key} of {owner.label}" if owner else f"an {hook.key} hook"
            for node in self._written_by(hook, owner):
                if node is not owner:
                    reason = f"{whose} may change the rows of {node.label}: {_excerpt(hook)}"
                    found.setdefault(node.unique_id, reason)
        return found

    def _hooks(self, node: Node) -> tuple[Hook, ...]:
        return possible_hooks(node, self._project)

    def _written_by(self, hook: Hook, owner: Node | None) -> Iterator[Node]:
        for write in self._writes_of(hook, owner):
            # Of a statement that is not understood, a bare word may as well be a column.
            for table in (t for t in write.tables if write.is_understood or "." in t):
                nodes = self._project.tables_named(table.rpartition(".")[2])
                yield from (node for node in nodes if _is_in_schema(table, node))

    def _writes_of(self, hook: Hook, owner: Node | None) -> tuple[Write, ...]:
        materialized = owner.materialized if owner else None
        key = hook.sql, materialized  # one hook is often set on every model
        if key not in self._writes:
            from dbt_bcp.project.jinja.hook_sql import hook_sql  # it loads Jinja, which is slow

            texts = sorted(hook_sql(hook.sql, self._project, materialized))
            calls = self._project.config.harmless.calls
            found = (write for sql in texts for write in writes(sql, self._dialect, calls))
            self._writes[key] = tuple(dict.fromkeys(found))
        return self._writes[key]


def _may_be(table: str, node: Node) -> bool:
    """Whether a name in a node's own hook may be that of its table."""
    *_, schema, name = "", *table.split(".")
    _, own_schema, own_name = THIS.split(".")
    if own_schema in schema and schema != own_schema and UNKNOWN not in schema:
        return False  # `{{ this.schema }}_backup`
    return name in (own_name, node.identifier.lower()) or UNKNOWN in name


def _is_in_schema(table: str, node: Node) -> bool:
    """A target's prefix may stand before the schema that a hook spells out."""
    schema = table.rpartition(".")[0].rpartition(".")[2]
    own = (node.schema or "").lower()
    return not schema or "__" in schema or own == schema or own.endswith(f"_{schema}")


def _excerpt(hook: Hook) -> str:
    text = " ".join(hook.sql.split())
    return text if len(text) <= 60 else f"{text[:57]}..."
